"""Any table may be a workbook, whose cells read as a spreadsheet shows them."""

import datetime
import zipfile

import pytest

from earthrecord.errors import InputError
from earthrecord.report import score_file
from earthrecord.support.sheets import read_sheet
from support.workbooks import editing, save_xlsx

ODS = """<office:document-content xmlns:office="urn:oasis:names:tc:opendocument:xmlns:office:1.0"
 xmlns:table="urn:oasis:names:tc:opendocument:xmlns:table:1.0"
 xmlns:text="urn:oasis:names:tc:opendocument:xmlns:text:1.0"
 xmlns:calcext="urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0">
<office:body><office:spreadsheet><table:table table:name="One">
<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>
<table:table-row>%s</table:table-row>
<table:table-row><table:table-cell office:value-type="float" office:value="7"
 table:number-columns-repeated="2"/><table:table-cell office:value-type="percentage"
 office:value="0.05"/><table:table-cell office:value-type="string" office:string-value=""
 calcext:value-type="error"><text:p>#DIV/0!</text:p></table:table-cell></table:table-row>
</table:table></office:spreadsheet></office:body></office:document-content>"""
ODS_TEXT = '<table:table-cell office:value-type="string"><text:p>%s</text:p></table:table-cell>'


def cells_of(path):
    return [list(row.cells.values()) for row in read_sheet(path, ["id"]).rows]


def test_answers_in_a_workbook_score_as_they_do_in_csv(data_dir, tmp_path):
    (tmp_path / "mine.csv").write_text("id,count\nq-1,7\nq-2,3\n")
    save_xlsx(tmp_path / "mine.xlsx", {"One": [["ID", "Count"], ["q-1", 7.0], [], ["q-2", 3]]})
    runs = score_file(tmp_path / "mine.xlsx", data_dir).runs
    assert runs == score_file(tmp_path / "mine.csv", data_dir).runs


def test_cells_read_as_they_are_shown(tmp_path):
    first = [1.0, 0.1 + 0.7, True, datetime.datetime(2018, 6, 1), 0.055, "#DIV/0!", "both"]
    rows = [["id", *"bcdefg"], first, [2]]
    path = save_xlsx(tmp_path / "a.xlsx", {"Old": rows[:2], "New": rows})
    with editing(path) as workbook:
        workbook["Old"].sheet_state = "hidden"
        workbook["New"]["E2"].number_format = "0.0%"
        workbook["New"]["B2"].number_format = '0.0"%"'
        workbook["New"].merge_cells("G2:G3")
    assert cells_of(path) == [
        ["1", "0.8", "TRUE", "2018-06-01", "5.5%", "#DIV/0!", "both"],
        ["2", "", "", "", "", "", "both"],
    ]


def test_an_opendocument_sheet_keeps_its_errors_and_percentages(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", ODS % "".join(ODS_TEXT % name for name in ["id", *"bcd"]))
    assert cells_of(tmp_path / "a.ods") == [["7", "7", "5%", "#VALUE!"]]


def test_a_formula_that_was_never_computed_is_not_an_empty_cell(tmp_path):
    path = save_xlsx(tmp_path / "a.xlsx", {"One": [["id", "b"], [1, "=A2*2"]]})
    with pytest.raises(InputError, match="'One', row 2: a formula has no stored result"):
        cells_of(path)


def test_a_workbook_past_the_limits_or_damaged_is_refused(tmp_path):
    path = save_xlsx(tmp_path / "a.xlsx", {"One": [["id"], [1]]})
    with editing(path) as workbook:
        workbook["One"]["XFD1048576"] = 1
    with pytest.raises(InputError, match="limit"):
        cells_of(path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("xl/large.xml", "")
        archive.filelist[-1].file_size = 3_000_000_000
    with pytest.raises(InputError, match="unpacks to more than 256 MB"):
        cells_of(path)
    path.write_bytes(path.read_bytes()[:999])
    with pytest.raises(InputError, match="as a workbook"):
        cells_of(path)
