"""Nothing that a user wrote is dropped or changed without a word."""

import io
from pathlib import Path

import pandas as pd
import pytest
from studying import Desk

import banditfw as bfw

DOSE = bfw.Space({"dose": bfw.Range(0, 400)})
NEW = "new", "optimize", "s", "--variables", "v.csv", "--seed", 0
MIXERS = "name,lower,upper,choices\noil,0,40,\nwax,0,9,\nmixer,,,paddle; rotor\n"


def start(cli, past, *flags, variables="name,lower,upper\ndose,0,400\n"):
    Path("v.csv").write_text(variables), Path("past.csv").write_text(past)
    return cli(*NEW, "--data", "past.csv", *flags)


def history(**keywords):
    return bfw.Study.open("s").history(**keywords)


def notes():
    return " ".join(history(entries=True)["details"].dropna())


@pytest.mark.parametrize(
    ("heading", "fine", "failed"),
    [
        ("status", "ok", "failed"),
        ("Status", "", "FAILED"),
        ("state", "COMPLETE", "FAIL"),
        ("Run status", "done", "Error: out of memory"),
        ("failed", "no", "yes"),
        ("success", "TRUE", "FALSE"),
    ],
)
def test_a_run_that_is_marked_failed_is_one_whatever_its_number(cli, heading, fine, failed):
    past = f"dose,value,{heading}\n100,5,{fine}\n200,4,{fine}\n300,0,{failed}\n50,7,{fine}\n"
    status, _, said = start(cli, past)
    assert status == 0
    assert "row 4 is marked as failed" in said
    assert history()["status"].tolist() == ["told", "told", "failed", "told"]
    assert bfw.Study.open("s").report()["recommended"] != {"dose": 300}
    assert '"value": "0"' in notes()


def test_other_statuses_are_asked_about_or_named(cli):
    status, _, said = start(cli, "dose,value,status\n100,5,ok\n200,4,excluded\n")
    assert (status, "row 3: status is 'excluded' beside a value" in said) == (1, True)
    status, _, said = start(cli, "dose,value,status,remark\n100,5,lumpy,\n200,4,,failed\n")
    assert status == 0
    assert "'lumpy'" in said
    assert "--column remark=status" in said
    assert "lumpy" in notes()


def test_a_status_that_is_a_variable_or_the_frames_says_nothing_of_the_result():
    space = bfw.Space({"status": bfw.Choice(["failed", "ok"])})
    data = pd.DataFrame({"status": ["failed", "ok"], "value": [1, 2]})
    assert bfw.Study.optimize("s", space, data=data).history()["value"].tolist() == [1, 2]
    frame = pd.DataFrame({"id": [*"abc"], "status": "missing"})
    study = bfw.Study.sample("t", frame, id="id", data=frame[:2].assign(value=1))
    assert study.report()["added"] == 2
    with pytest.warns(UserWarning, match="marked as missing"):
        study.tell(study.ask().assign(value=0, status="Refused"))
    assert study.report()["missing"] == 1


def test_rows_of_sums_and_averages_are_no_runs(cli):
    past = "run,dose,value\na,100,6\nb,200,5\nc,300,4\nTotal,600,15\nAverage,200,5\n"
    status, _, said = start(cli, past)
    assert status == 1
    assert all(part in said for part in ("row 5:", "row 6:", "--keep-totals"))
    assert start(cli, past, "--keep-totals")[0] == 0
    assert len(history()) == 5


@pytest.mark.parametrize(
    ("past", "rows"),
    [
        (
            "run,oil,wax,mixer,value|1,2,1,rotor,5|2,4,2,rotor,7|Mean,3,1,rotor,6|SD,1,1,rotor,1",
            [4, 5],
        ),
        (
            "oil,wax,mixer,value,note|2,1,rotor,5,|4,3,rotor,7,|3,2,rotor,6,average|9,0,rotor,1,",
            [4],
        ),
        ("mixer,oil,wax,value|rotor,2,1,5|paddle,4,3,8|Average,3,2,6.5", [4]),
    ],
)
def test_statistics_are_found_wherever_their_name_stands(cli, past, rows):
    status, _, said = start(cli, past.replace("|", "\n"), variables=MIXERS)
    assert (status, [row for row in range(2, 6) if f"row {row}:" in said]) == (1, rows)


def test_an_option_named_mean_is_one():
    space = bfw.Space({"pooling": bfw.Choice(["max", "min", "mean"])})
    data = pd.DataFrame({"pooling": ["max", "min", "mean"], "value": [1, 3, 2]})
    assert len(bfw.Study.optimize("s", space, data=data).history()) == 3


@pytest.mark.parametrize(
    ("typed", "options"),
    [
        (
            "1,4-dioxane; THF; N,N-dimethylformamide",
            ["1,4-dioxane", "THF", "N,N-dimethylformamide"],
        ),
        ("0,5 M; 1,0 M", ["0,5 M", "1,0 M"]),
        ("a,b,c", [*"abc"]),
        ("8,16,32", ["8", "16", "32"]),
        ("8GB,16GB", ["8GB", "16GB"]),
        ("1,4-dioxane, THF, N,N-dimethylformamide", None),
        ("THF,1,4-dioxane", None),
        ("0,5 M, 1,0 M", None),
        ("0,5 M,1,0 M", None),
        ("mix (a, b), pure", None),
    ],
)
def test_choices_are_kept_whole_or_refused_with_a_way_to_write_them(typed, options):
    variables = pd.DataFrame({"name": ["x"], "choices": [typed]})
    if options is None:
        with pytest.raises(ValueError, match="semicolons"):
            bfw.Study.optimize("s", variables)
    else:
        assert set(bfw.Study.optimize("s", variables, seed=0).ask(9)["x"]) == set(options)


def asked(value, upper):
    space = bfw.Space({"dose": bfw.Range(0, upper)}, candidates=[{"dose": value}, {"dose": upper}])
    study = bfw.Study.optimize("s", space, seed=0)
    return study, study.ask(2).query("dose < @upper")


@pytest.mark.parametrize(
    ("value", "upper", "written"), [(0.265, 100, 0), (334.77, 400, 335), (37.288, 80, 37.5)]
)
def test_the_model_learns_from_a_setting_as_it_was_rounded(value, upper, written):
    study, sheet = asked(value, upper)
    with pytest.warns(UserWarning, match="learns from the numbers on the sheet"):
        study.tell(sheet.assign(dose=written, value=1))
    assert history()[["dose", "asked dose"]].to_numpy().tolist() == [[written, value]]
    assert study.tell(sheet.assign(dose=written, value=1)).repeated == 1


@pytest.mark.filterwarnings("error")
def test_digits_that_a_display_has_lost_change_nothing():
    study, sheet = asked(334.7712345, 400)
    study.tell(sheet.assign(dose=334.77, value=1))
    assert history()["dose"].tolist() == [334.7712345]
    assert study.tell(sheet.assign(dose=335, value=1)).repeated == 1
    assert '"dose": "335"' in notes()


def tell(cli, name, text, *flags):
    Path(name).write_text(text)
    return cli("tell", "s", name, *flags)


@pytest.mark.parametrize(("monday", "tuesday"), [("", ""), ("1,2\n", "3,4\n")])
def test_an_equal_row_on_another_sheet_may_be_a_new_run(cli, monday, tuesday):
    bfw.Study.optimize("s", DOSE)
    monday, tuesday = (f"dose,value\n100,5\n{more}" for more in (monday, tuesday))
    assert tell(cli, "monday.csv", monday)[0] == 0
    status, _, said = tell(cli, "tuesday.csv", tuesday)
    assert (status, "--new-runs" in said, "monday.csv" in said) == (1, True, True)
    for flags in (["--new-runs"], ["--new-runs"], []):
        assert tell(cli, "tuesday.csv", tuesday, *flags)[0] == 0
        assert tell(cli, "monday.csv", monday)[0] == 0
        assert history()["dose"].tolist().count(100) == 2


def test_a_reused_name_is_not_the_same_sheet_and_a_growing_log_is():
    study = bfw.Study.optimize("s", DOSE, seed=0)
    extra = pd.DataFrame({"dose": [100], "value": [5]})
    monday, tuesday = (pd.concat([study.ask(2).assign(value=1), extra]) for _ in range(2))
    assert study.tell(monday).added == 1
    with pytest.raises(ValueError, match="new_runs=True"):
        study.tell(tuesday)
    assert study.tell(pd.concat([monday, tuesday]))[:4] == (2, 1, 0, 3)


def test_a_copy_of_a_sheet_is_named_and_the_flag_overrules_that(cli):
    bfw.Study.optimize("s", DOSE)
    runs = "dose,value\n1,5\n2,7\n4,6\n"
    tell(cli, "monday.csv", runs)
    _, out, said = tell(cli, "tuesday.csv", runs)
    assert ("3 already told" in out, "copy from monday.csv" in said) == (True, True)
    assert "3 added" in tell(cli, "tuesday.csv", runs, "--new-runs")[1]
    assert "--date" in tell(cli, "tuesday.csv", runs, "--new-runs")[2]
    assert len(history()) == 6


def test_passes_and_fails_that_repeat_are_asked_about(cli):
    bfw.Study.optimize("s", DOSE)
    runs = "dose,value\n1,1\n2,1\n4,0\n"
    tell(cli, "monday.csv", runs)
    status, _, said = tell(cli, "tuesday.csv", runs)
    assert (status, "--new-runs" in said) == (1, True)


def test_an_edited_row_without_a_ticket_is_no_second_run(cli):
    bfw.Study.optimize("s", DOSE)
    tell(cli, "log.csv", "dose,value\n1,77\n2,5\n")
    status, _, said = tell(cli, "log.csv", "dose,value\n1,7\n2,5\n")
    assert (status, "row 2: ticket 1 had this setting" in said) == (1, True)
    assert tell(cli, "log.csv", "ticket,dose,value\n1,1,7\n,2,5\n", "--correct")[0] == 0
    assert "1 added" in tell(cli, "log.csv", "dose,value\n1,7\n2,5\n1,8\n")[1]
    assert "1 added" in tell(cli, "other.csv", "dose,value\n1,9\n")[1]
    assert history()["value"].tolist() == [7, 5, 8, 9]


def test_a_total_is_left_out_of_a_table_whose_index_repeats():
    runs = pd.DataFrame({"run": [*"abc"], "dose": [10, 20, 40], "value": [6, 5, 9]})
    data = pd.concat([runs, pd.DataFrame([["Total", 70, 20]], columns=runs.columns)])
    with pytest.warns(UserWarning, match="taken for a sum"):
        assert bfw.Study.optimize("s", DOSE, data=data).history()["value"].tolist() == [6, 5, 9]


def test_a_date_that_comes_later_is_kept():
    study, run = bfw.Study.optimize("s", DOSE), pd.DataFrame({"dose": [100], "value": [5]})
    study.tell(run)
    assert study.tell(run, date="2026-03-02").corrected == 1
    assert study.tell(run, date="2026-03-03").added == 1
    assert history()["date"].dt.day.tolist() == [2, 3]


@pytest.mark.parametrize("kind", [Desk.sample, Desk.optimize])
def test_a_note_on_a_told_or_a_pending_row_is_kept_once(cli, kind):
    desk = kind(Desk(cli, "s"))
    header, told, pending = desk.filled(2)
    desk.tell([header, told])
    rows = [[*header, "note"], [*told, "smelt odd"], [*pending[:-1], "", "on order"]]
    assert "2 with a new note; 1 pending" in desk.tell(rows)
    assert "new note" not in desk.tell(rows)
    assert notes().count("smelt odd") == notes().count("on order") == 1


def test_a_column_named_as_one_of_the_exports_is_a_note_elsewhere():
    study = bfw.Study.sample("s", pd.DataFrame({"size": [1, 5, 3]}))
    study.tell(study.ask(2).assign(value=1, weight="71 kg"))
    study.tell(history())
    assert notes() == " ".join(['{"notes": {"weight": "71 kg"}}'] * 2)


def test_a_shown_cell_that_was_edited_is_kept():
    study = bfw.Study.sample("s", pd.DataFrame({"comment": ["old"] * 3, "size": 1.5}))
    study.tell(study.ask(2, show=["comment", "size"]).assign(comment=["old", "new"], value=1))
    assert notes() == '{"notes": {"comment": "new"}}'


@pytest.mark.parametrize("kind", [Desk.sample, Desk.optimize])
def test_a_sheet_says_whose_it_is(cli, refused, kind):
    ours, twin = kind(Desk(cli, "ours")), kind(Desk(cli, "twin"))
    sheet = pd.read_csv(io.StringIO(ours("ask", "-n", 2))).assign(value=1)
    twin("ask", "-n", 2)
    for columns in (list(sheet), ["ticket", "value", "study"]):
        sheet[columns].to_csv("sheet.csv", index=False)
        assert "another study: it says ours#" in refused("tell", "twin", "sheet.csv")
    assert "Told 2" in ours("tell", "sheet.csv")
    assert "Told 2" in twin.tell([["note", "value", "ticket"], ["late", 3, 1], ["", 4, 2]])


def test_a_result_that_was_appended_to_the_mark_is_refused(cli, refused):
    header, row = Desk(cli).sample()("ask").splitlines()
    Path("sheet.csv").write_text(f"{header}\n{row}3.5\n")
    assert "runs into a number" in refused("tell", "study", "sheet.csv")


def test_a_variable_named_study_leaves_room_for_the_mark(cli):
    bfw.Study.optimize("s", bfw.Space({"study": bfw.Range(0, 9, step=1)}))
    sheet = cli("ask", "s")[1]
    assert sheet.startswith("ticket,study,value,study (mark)")
    assert "Told 1" in tell(cli, "sheet.csv", sheet.replace(",,", ",4,"))[1]


def test_past_datas_problems_come_at_once_and_a_retired_option_informs(cli):
    past = "oil,wax,mixer,value\n1,,rotor,1\n2,1,whisk,2\n3,,rotor,3\n4,,paddle,4\n5,1,paddle,9\n"
    status, _, said = start(cli, past, variables=MIXERS)
    assert (status, said.count("\n"), Path("s").exists()) == (1, 1, False)
    assert all(x in said for x in ("row 2:", "row 3,", "row 4:", "row 5:", "--fill", "'whisk'"))
    status, _, said = start(cli, past, "--fill", "wax=0", variables=MIXERS)
    assert (status, "'whisk' is no option" in said) == (0, True)
    assert history()[["wax", "mixer"]].to_numpy()[:2].tolist() == [[0, "rotor"], [1, "whisk"]]
    assert set(bfw.Study.open("s").ask(8)["mixer"]) == {"paddle", "rotor"}


def test_a_sheets_problems_come_at_once(cli):
    Desk(cli, "s").sample()("ask", "-n", 4)
    said = tell(cli, "sheet.csv", "ticket,value\n1,lots\n99,1\nx,1\n2,1\n2,5\n")[2]
    assert [row for row in range(2, 7) if f"row {row}:" in said] == [2, 3, 4, 6]


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("stream", [io.StringIO, Terminal])
def test_control_codes_in_ids_stay_text_and_survive_the_round_trip(stream):
    ids = ["\x1b[2Jred", "a\rb", "a\r\nc", "=x\x07"]
    study, out = bfw.Study.sample("s", pd.DataFrame({"id": ids}), id="id"), stream(newline="")
    study.ask(4, out=out)
    assert ("\x1b" in out.getvalue()) == (stream is not Terminal)
    Path("sheet.csv").write_text(out.getvalue().replace(",,", ",1,"), newline="")
    assert study.tell("sheet.csv").new == 4
    assert sorted(history()["id"]) == sorted(ids)
