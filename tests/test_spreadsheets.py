import csv
import datetime
import io
import zipfile

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wingice.errors import InvalidInput, TooLarge
from wingice.spreadsheets import read_sheet, readers, write_csv, write_sheet

KNOWN = ("lwc_g_m3", "temperature_c", "pressure_pa")
EXPECTED = [dict(zip(KNOWN, row, strict=True)) for row in [(0.5, -10.5, 101_325), (1.25, -5, 90_000)]]
property_settings = settings(max_examples=150, derandomize=True, deadline=None, database=None)


def read_content(directory, content):
    path = directory / "sheet.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_sheet(path, KNOWN)


def parse_rows(sheet):
    results = {}
    for row in sheet.rows:
        try:
            results[row.line] = sheet.parse_row(row)
        except InvalidInput as error:
            results[row.line] = str(error)
    return results


def make_workbook(*tabs):
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    for rows in tabs:
        tab = workbook.create_sheet()
        for row in rows:
            tab.append(row)
    workbook.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        "lwc_g_m3,temperature_c,pressure_pa\n0.5,-10.5,101325\n1.25,-5,90000",
        "\ufeffLWC_G_M3;Temperature_C;PRESSURE_PA\r\n0,5;-10,5;101.325\r\n1,25;-5;90 000\r\n",
        'Trial 4, week 2\n\nLWC (g/m³), Temperature (°C), Pressure [Pa],\n0.5, \u221210.5, "101,325",\n,,\n1.25,-5,9e4',
        "note\tpressure_pa\ttemperature_c\tlwc_g_m3\ra, b\t101325\t-10.5\t.5\r\t90000\t-5\t1,25\r",
        "LWC,Temperature,pressure_pa\n[g/m³],°C,-\n0.5,-10.5 °C,101325 Pa\n1.25,-5,90000",
        make_workbook(
            [["Read me"]],
            [["Trial 4"], [], [None, *KNOWN], [None, 0.5, -10.5, 101_325], [0, "1,25", -5, 9e4]],
        ),
    ],
    ids=["plain", "european", "typed", "tabs", "units", "xlsx"],
)
def test_read_sheet_gives_the_clean_values_for_a_file_as_people_save_it(tmp_path, content):
    assert list(parse_rows(read_content(tmp_path, content)).values()) == EXPECTED


def test_parse_row_reports_each_invalid_row_and_keeps_the_others(tmp_path):
    text = 'lwc_g_m3,note\n0.5,"two\nlines"\nabc,x\n\n0,5,x\n0.6,"open\n0.7,x\nnan,x\n'
    results = parse_rows(read_content(tmp_path, text))
    assert (results[2], results[8]) == ({"lwc_g_m3": 0.5}, {"lwc_g_m3": 0.7})
    assert "'abc', not a number" in results[4]
    assert "3 cells under 2 headings" in results[6]
    assert "quotation marks" in results[7]
    assert "not a number" in results[9]


def test_parse_row_refuses_an_ambiguous_number(tmp_path):
    assert (
        "may mean 1.0800 or 1080"
        in parse_rows(read_content(tmp_path, "pressure_pa;temperature_c\n1,080;-5"))[2]
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no header row"),
        (b"0.5,-10\n", "no header row"),
        (b"lwc_g_m3,LWC (g/m3)\n1,2", "two columns"),
        ("lwc_g_m3,Zürich".encode("cp1252"), "UTF-8"),
        (make_workbook([KNOWN])[:900], "damaged"),
    ],
    ids=["empty", "headless", "twice", "cp1252", "cut-off"],
)
def test_read_sheet_names_the_cause_when_a_file_is_unreadable(tmp_path, content, cause):
    with pytest.raises(InvalidInput, match=cause):
        read_content(tmp_path, content)


def test_read_sheet_refuses_a_file_over_the_limits(tmp_path, monkeypatch):
    with pytest.raises(TooLarge, match="100,000 rows"):
        read_content(tmp_path, "lwc_g_m3\n" + "1\n" * 100_001)
    monkeypatch.setattr(readers, "MAX_UNPACKED_BYTES", 10_000)
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", " " * 10_001)
    with pytest.raises(TooLarge, match="unpacks"):
        read_content(tmp_path, file.getvalue())


def test_writers_keep_text_from_becoming_a_formula(tmp_path):
    row = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "-10.5", -3, "plain"]
    write_csv(file := io.StringIO(), [row])
    written = next(csv.reader([file.getvalue()]))
    assert written == ["'=1+1", "'+A1", "'-2+3", "'@SUM(A1)", "'\t=1", "-10.5", "-3", "plain"]
    write_sheet(tmp_path / "out.xlsx", [row])
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active[1]
    assert [cell.value for cell in cells] == row
    assert {cell.data_type for cell in cells} == {"s", "n"}


@property_settings
@given(st.text(',;\t"\n\r .-0123456789e\x00é', max_size=80))
def test_read_sheet_gives_numbers_or_errors_for_any_text(tmp_path_factory, body):
    results = parse_rows(read_content(tmp_path_factory.getbasetemp(), "lwc_g_m3;pressure_pa\n" + body))
    for line, outcome in results.items():
        assert line >= 2
        assert isinstance(outcome, str) or all(isinstance(value, float) for value in outcome.values())


@property_settings
@given(st.data())
def test_read_sheet_refuses_or_correctly_reads_a_damaged_workbook(tmp_path_factory, data):
    offset, garbage = data.draw(st.integers(4, 4500)), data.draw(st.binary(min_size=1, max_size=8))
    try:
        sheet = read_content(
            tmp_path_factory.getbasetemp(), WORKBOOK[:offset] + garbage + WORKBOOK[offset + len(garbage) :]
        )
    except InvalidInput:
        return
    assert list(parse_rows(sheet).values()) == EXPECTED


WORKBOOK = make_workbook([KNOWN, *(list(row.values()) for row in EXPECTED)])


def test_parse_row_refuses_a_row_of_totals(tmp_path):
    (tmp_path / "runs.csv").write_text("run,chord_m\nA,1\nTotal loss of heat,2\nTotal,3\n")
    sheet = read_sheet(tmp_path / "runs.csv", ["chord_m"])
    assert [sheet.parse_row(row) for row in sheet.rows[:2]] == [{"chord_m": 1}, {"chord_m": 2}]
    with pytest.raises(InvalidInput, match="sums up other rows"):
        sheet.parse_row(sheet.rows[2])


def test_read_sheet_names_every_tab_that_it_does_not_read(tmp_path, caplog):
    table = [KNOWN, [0.5, -10, 9e4]]
    assert len(read_content(tmp_path, make_workbook(table, [["Notes"]], table)).rows) == 1
    assert "not read: 'Sheet2', 'Sheet3'." in caplog.text


def test_parse_row_refuses_a_unit_other_than_that_of_the_column(tmp_path):
    results = parse_rows(read_content(tmp_path, "temperature_c,pressure_pa\ndeg C,Pa\n-5,900 hPa\n"))
    assert results == {3: "pressure_pa is '900 hPa', not a number."}
    with pytest.raises(InvalidInput, match="gives pressure_pa the unit 'hPa'"):
        read_content(tmp_path, "temperature_c,pressure_pa\n°C,hPa\n-5,900\n")


def test_read_sheet_repeats_the_value_of_a_merged_cell(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["Trial 4"], KNOWN, [None, "°C", "Pa"], [0.5, -10, 9e4], [1.25], [None, -5, 8e4]):
        workbook.active.append(row)
    for cell_range in ("A1:C1", "A2:A3", "B4:B5", "C4:C5", "A5:A9"):
        workbook.active.merge_cells(cell_range)
    workbook.save(file := io.BytesIO())
    results = parse_rows(read_content(tmp_path, file.getvalue()))
    assert [list(row.values()) for row in results.values()] == [
        [0.5, -10, 9e4],
        [1.25, -10, 9e4],
        [1.25, -5, 8e4],
    ]


def test_parse_row_refuses_a_formula_that_was_never_calculated(tmp_path):
    assert "formula" in parse_rows(read_content(tmp_path, make_workbook([KNOWN, [0.5, "=A2*-20", 9e4]])))[2]


@pytest.mark.parametrize(
    "cell", ["2027-04-30", "30.04.2027", "4/30/2027", "30 Apr 2027", "April 30, 2027", "30-Apr-27"]
)
def test_parse_datetime_reads_each_spelling_of_a_date(tmp_path, cell):
    assert read_content(tmp_path, "lwc_g_m3").parse_datetime(cell, "date") == datetime.datetime(2027, 4, 30)


@pytest.mark.parametrize(
    ("cell", "message"),
    [("01/02/2027", "may mean"), ("April 2027", "not a date"), ("30 April", "not a date")],
)
def test_parse_datetime_refuses_an_ambiguous_or_incomplete_date(tmp_path, cell, message):
    with pytest.raises(InvalidInput, match=message):
        read_content(tmp_path, "lwc_g_m3").parse_datetime(cell, "date")
