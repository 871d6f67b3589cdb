"""Users' names and messages, kept as text wherever they are written."""


def csv_cell(cell: object) -> object:
    """A spreadsheet would run a name that starts like a formula."""
    if not isinstance(cell, str) or not cell.lstrip().startswith(("=", "+", "-", "@")):
        return cell
    return cell if cell[1:].replace(".", "").isdecimal() else f"'{cell}"


def printable(text: str) -> str:
    """With no control codes, which a terminal would obey."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)
