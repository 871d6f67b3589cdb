"""What the reports of tournaments and experiments share: the page, the charts and the CSV."""
