import argparse

import pytest

from jaxcomp.cli.arguments import add_table_flags
from jaxcomp.cli.columns import choose_columns

TABLE = """\
No,Name,Body Mass,height,color,notes,remark,kind
1,ann,1.5,2,red,,ok,a
2,bob,2.5,,red,,ok,b
3,cy,,,,,ok,a
4,di,4.5,7,blue,,ok,
5,ed,5.5,9,blue,,ok,b
6,flo,6.5,3,red,,ok,a
"""

pytestmark = pytest.mark.filterwarnings("ignore:left out")


@pytest.fixture
def choose(tmp_path):
    def choose(*words, content=TABLE, targets=("KIND",), **options):
        (tmp_path / "table.csv").write_text(content)
        parser = argparse.ArgumentParser()
        parser.add_argument("file")
        add_table_flags(parser)
        return choose_columns(parser.parse_args([str(tmp_path / "table.csv"), *words]), None, targets, **options)

    return choose


def test_says_what_it_used_and_what_it_left_out(choose, capsys):
    with pytest.warns(UserWarning, match="left out: 1 empty row, No 3"):
        chosen = choose(allows_missing=True, optional_targets=True)
    assert list(chosen.features) == ["Body Mass", "height", "color"]
    assert list(chosen.features.index) == list(chosen.targets.index) == [0, 1, 3, 4, 5]
    used, left_out = capsys.readouterr().out.splitlines()
    assert used.endswith("6 rows: Body Mass, height, color (2 categories)")
    assert left_out == "Left out: kind (label), No (row numbers), Name (names), notes (empty), remark (one value)"


def test_a_model_without_gaps_gets_whole_rows(choose):
    assert list(choose().features.index) == [0, 4, 5]
    with pytest.raises(ValueError, match="'notes' has the most missing values"):
        choose("--columns", "height", "notes")


def test_flags_choose_columns(choose):
    assert list(choose("--columns", "HEIGHT,body_mass", "1").features) == ["height", "Body Mass", "No"]
    chosen = choose("--ignore", "color", "--id", "name")
    assert list(chosen.features) == ["Body Mass", "height"]
    assert chosen.ids.tolist() == ["ann", "bob", "cy", "di", "ed", "flo"]
    with pytest.raises(ValueError, match="both a feature and the label"):
        choose("--columns", "kind")
    with pytest.raises(ValueError, match="no column 'hieght'"):
        choose("--ignore", "hieght")


def test_a_stray_word_matters_only_in_a_used_column(choose):
    content = TABLE.replace("4.5", "heavy")
    with pytest.raises(ValueError, match="row 5, column 'Body Mass' has 'heavy'"):
        choose(content=content)
    assert "Body Mass" not in choose("--ignore", "body mass", content=content).features


def test_a_counter_is_a_feature_when_there_is_no_other(choose):
    assert list(choose(content="t,y\n1,0.5\n2,0.7\n3,0.1\n", targets=["y"]).features) == ["t"]


def test_an_index_column_names_the_rows(choose):
    chosen = choose("--id", "id", content=",x,y\n7,0.5,1\n9,0.7,2\n", targets=["y"])
    assert (list(chosen.features), chosen.ids.tolist()) == (["x"], [7, 9])
