import openpyxl
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from crossemo.formats.tables import encode_csv, read_rows


@given(st.lists(st.text("=+-@'\",;|\\1.aé\n", min_size=1, max_size=6), min_size=1, max_size=5))
def test_encode_csv_escapes_formulas_and_round_trips(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    path.write_bytes(encode_csv(pd.DataFrame({"path": "a.wav", "n": -1.5, "=note": texts})))
    assert read_rows(path) == [["path", "n", "=note"], *(["a.wav", "-1.5", t] for t in texts)]
    written = pd.read_csv(path, dtype=str, keep_default_na=False)["'=note"]
    formula_like = written[written.str.match("[=+@-]")]
    assert pd.to_numeric(formula_like).notna().all()


def test_read_rows_warns_about_further_sheets(tmp_path, caplog):
    workbook = openpyxl.Workbook()
    workbook.active.append(["path"])
    workbook.create_sheet("Wave 2").append(["path"])
    workbook.save(tmp_path / "t.xlsx")
    assert read_rows(tmp_path / "t.xlsx") == [["path"]]
    assert "not 'Wave 2'" in caplog.text
