# `make docs` builds the manual into site/. Paths are from the repository's root.
site_name: Bezique
site_description: A reinforcement-learning environment for the card game Bezique
use_directory_urls: false
watch: [README.md, CHANGELOG.md]

hooks:
  - docs/hooks/linked_files.py

# A broken link or anchor fails the build, and so does a page that the navigation leaves out.
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # the site loads nothing from other hosts
  icon:
    logo: material/cards-playing
  palette:
    - media: "(prefers-color-scheme: light)"
      primary: teal
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: teal
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - search.highlight

extra_css: [docs/site.css]
extra_javascript: [docs/site.js]

plugins:
  - search:
      pipeline: [stopWordFilter, trimmer] # a stemmer would not match the prefixes of a query

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}} # as GitHub does

nav:
  - Home: README.md
  - Start here:
      - docs/game.md
      - docs/tutorial.md
      - docs/glossary.md
  - Figures:
      - docs/benchmark.md
      - docs/results.md
  - How to:
      - docs/environment.md
      - docs/agents.md
      - docs/training.md
      - docs/extending.md
      - docs/tournaments.md
      - docs/experiments.md
      - docs/exploitability.md
      - docs/populations.md
      - docs/libraries.md
      - docs/analysis.md
      - docs/language.md
      - docs/protocol.md
      - docs/watching.md
      - docs/studies.md
      - docs/records.md
      - docs/changes.md
      - docs/speed.md
  - Reference:
      - docs/rules.md
      - docs/observations.md
      - docs/formats.md
      - docs/weights.md
      - docs/api.md
      - CHANGELOG.md
  - Develop:
      - docs/contributing.md
      - docs/architecture.md
