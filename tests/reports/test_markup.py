import polars as pl
import pytest

from newsjax.common.reports.markup import SYNTHETIC, Number, Table, write_files


def written(folder, text, synthetic=False):
    rows = [[text, Number(0.5, 0.01, mark="best"), Number(-0.123456, interval=(-0.2, 0.1))], ["b", None, None]]
    write_files(Table("t", "Title", "Note.", ["Model", "AUC", "Gain"], rows), folder, text, synthetic)
    return {suffix: (folder / f"table-t.{suffix}").read_text("utf-8") for suffix in ("md", "tex", "csv")}


def test_numbers_in_each_format(tmp_path):
    files = written(tmp_path, "a")
    assert "| a | **0.5000** ± 0.0100 | -0.1235 [-0.2000, +0.1000] |\n| b |  |  |" in files["md"]
    assert r"a & $\mathbf{0.5000}\ \pm 0.0100$ & $-0.1235\ [-0.2000, +0.1000]$ \\" in files["tex"]
    assert files["csv"] == "Model,AUC,AUC sd,Gain,Gain low,Gain high\na,0.5,0.01,-0.123456,-0.2,0.1\nb,,,,,\n"


@pytest.mark.parametrize("synthetic", [False, True])
def test_synthetic_data_is_marked_in_every_file(tmp_path, synthetic):
    assert [SYNTHETIC in text for text in written(tmp_path, "a", synthetic).values()] == [synthetic] * 3


@pytest.mark.parametrize(
    ("text", "markdown", "latex"),
    [
        ("<i>&lt;", "&lt;i&gt;&amp;lt;", r"\textless{}i\textgreater{}\&lt;"),
        (r"\input{x} $y^2$ 5%", r"\\input{x} \$y^2\$ 5%", r"\textbackslash{}input\{x\} \$y\textasciicircum{}2\$ 5\%"),
        ("[a](b) *c* _d_ #", r"\[a\](b) \*c\* \_d\_ \#", r"{[}a{]}(b) {*}c{*} \_d\_ \#"),
        ("a|b\n\n`c`", r"a\|b \`c\`", r"a\textbar{}b \textasciigrave{}c\textasciigrave{}"),
        ("~a--b x://y", r"\~a--b x\://y", r"\textasciitilde{}a-{}-b x://y"),
    ],
)
def test_markup_stays_text_in_cells_and_captions(tmp_path, text, markdown, latex):
    files = written(tmp_path, text)
    assert f"\n| {markdown} |" in files["md"] and files["md"].startswith(f"**{markdown}: Title")
    assert f"\n{latex} & " in files["tex"] and f"\\caption{{{latex}: Title" in files["tex"]
    assert pl.read_csv(tmp_path / "table-t.csv")["Model"][0] == text


@pytest.mark.parametrize("text", ["=1+1", "+A1", "@SUM(A1)"])
def test_a_formula_stays_text_in_a_spreadsheet(tmp_path, text):
    assert f"\n'{text}," in written(tmp_path, text)["csv"]
