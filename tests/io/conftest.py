from xml.sax.saxutils import escape
from zipfile import ZipFile

import pytest


@pytest.fixture
def write_file(tmp_path):
    """A function that writes text or bytes to a temporary file and returns its path."""

    def write(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture(scope="session")
def write_workbook():
    """A function that writes a minimal .xlsx file, with one sheet for each list of rows."""
    main = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    office = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

    def format_cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        return f"<c><v>{value}</v></c>"

    def format_links(kind, targets):
        links = (
            f'<Relationship Id="r{i}" Type="{office}/{kind}" Target="{target}"/>'
            for i, target in enumerate(targets)
        )
        return f"<Relationships>{''.join(links)}</Relationships>"

    def write(path, *sheets):
        names = [f"worksheets/sheet{i}.xml" for i in range(len(sheets))]
        entries = "".join(f'<sheet name="s{i}" r:id="r{i}"/>' for i in range(len(sheets)))
        with ZipFile(path, "w") as archive:
            archive.writestr("_rels/.rels", format_links("officeDocument", ["xl/workbook.xml"]))
            archive.writestr("xl/_rels/workbook.xml.rels", format_links("worksheet", names))
            archive.writestr(
                "xl/workbook.xml",
                f'<workbook {main} xmlns:r="{office}"><sheets>{entries}</sheets></workbook>',
            )
            for name, rows in zip(names, sheets, strict=True):
                body = "".join(f"<row>{''.join(map(format_cell, row))}</row>" for row in rows)
                sheet = f"<worksheet {main}><sheetData>{body}</sheetData></worksheet>"
                archive.writestr(f"xl/{name}", sheet)
        return path

    return write
