"""The first statement of a file of rows, which says what the rest is made from."""

from pathlib import Path

from .formats import statements


def all_tables(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.rows"))


def declared(folder: Path, table: str, keyword: str) -> str | None:
    path = folder / f"{table}.rows"
    first: list[str] = next(statements(path), []) if path.exists() else []
    return first[1] if first[:1] == [keyword] else None


def family_of(folder: Path, table: str) -> str:
    """The table's family in the file of formats."""
    if whole := declared(folder, table, "within"):
        return family_of(folder, whole)
    return declared(folder, table, "formats") or table.removeprefix("gfx")


def rows_of(text: str) -> set[tuple[str, str, str]]:
    """Each row of a table, with its format and its shape."""
    rows, above = set(), {"format": "", "shape": ""}
    for line in filter(None, text.splitlines()):
        above[line.split()[0]] = line
        if line.startswith("  "):
            rows.add((above["format"], above["shape"], line))
    return rows


def lacking(part: str, whole: str) -> list[str]:
    """The mnemonics that must be taken from the table `whole` to leave `part`."""
    own, all_rows = rows_of(part), rows_of(whole)
    gone = {line.split()[1] for _, _, line in all_rows - own}
    if others := own ^ {row for row in all_rows if row[2].split()[1] not in gone}:
        raise ValueError(f"the table is not the other one less some mnemonics: {sorted(others)[:4]}")
    return sorted(gone)
