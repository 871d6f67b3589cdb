from pathlib import Path


def write(**files):
    """Python files in the working folder, by their modules' names."""
    for name, text in files.items():
        Path(f"{name}.py").write_text(text, encoding="utf-8")


def edit(file, old, new):
    text = Path(file).read_text(encoding="utf-8")
    assert old in text
    Path(file).write_text(text.replace(old, new), encoding="utf-8", newline="\n")
