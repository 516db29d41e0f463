import networkx as nx
import pytest

from quietside.cohort.evidence import empty_sheets, read_evidence
from quietside.cohort.ranking import rank_indicators, write_graphml
from quietside.support.errors import InputError

INDICATORS = "indicator,concept,representativeness\narp,rest,0.9\nlnight,sleep,0.5\nsdi,,\nlden,,\ngreen,,\n"
OVERLAP = "indicator,other,rho\nlnight,sdi,0.8\nsdi,lden,-0.9\narp,lden,0.2\nlden,green,0.95\nlden,unlisted,1\n"
HEADER = "indicator;related_to;strength;confidence;evidence\n"
RELATIONSHIPS = f"{HEADER}Lnight;sleep;0,5;1;<a & b>\nlnight;Sleep;0,2;1;\narp;ADHD;0,5;0,5;\nlden;green;0;1;\n"


@pytest.fixture
def graph(tmp_path):
    def read(relationships=RELATIONSHIPS, indicators=INDICATORS):
        for name, text in (("i", indicators), ("r", relationships), ("o", OVERLAP)):
            (tmp_path / f"{name}.csv").write_text(text)
        return read_evidence(*(tmp_path / f"{name}.csv" for name in "iro"), 0.7)

    return read


def test_the_template_holds_no_weight():
    sheets = empty_sheets()
    assert sheets["relationships"].table.empty and sheets["indicators"].table.representativeness.isna().all()
    assert "sdi_6_12_least" in sheets["indicators"].table.indicator.tolist()


def test_ranks_and_two_steps_by_hand(graph):
    found = rank_indicators(graph(), "SLEEP")
    centrality = found.sheets[""].table.set_index("indicator").centrality
    expected = {"lnight": 0.5, "sdi": 1 / (2 + 1.25), "lden": 1 / (2 + 1.25 + 1 / 0.9), "arp": 0, "green": 0}
    assert centrality.to_dict() == pytest.approx(expected, abs=1e-4) and list(centrality.index) == list(expected)
    near = found.sheets["near"].table
    assert near[["indicator", "steps", "weight"]].to_numpy().tolist() == [["lnight", 1, 0.5], ["sdi", 2, 0.4]]


def test_evidence_of_no_effect_outweighs_an_overlap(graph):
    found = rank_indicators(graph(RELATIONSHIPS + "sdi;sleep;0;1;\n"), "sleep")
    assert found.sheets[""].table.set_index("indicator").centrality["sdi"] == 0
    assert found.sheets["near"].table.indicator.tolist() == ["lnight"]


def test_graphml_keeps_kinds_weights_and_text(graph, tmp_path):
    write_graphml(graph(), tmp_path / "g.graphml")
    again = nx.read_graphml(tmp_path / "g.graphml")
    outcome = next(node for node in again["lnight"] if again.nodes[node]["kind"] == "outcome")
    assert again["lnight"][outcome] == {
        "kind": "evidence",
        "weight": 0.5,
        "strength": 0.5,
        "confidence": 1,
        "evidence": "<a & b>",
    }
    assert again["lnight"]["concept: sleep"]["weight"] == 0.5 and "unlisted" not in again
    assert dict(again["green"])["lden"]["weight"] == 0


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("arp;ADHD;5;1;", "from 0 to 1"),
        ("arp;ADHD;0,5;;", "`confidence`"),
        ("lnigt;ADHD;1;1;", "Is it 'lnight'"),
        ("arp;lnigt;1;1;", "Is it 'lnight'"),
    ],
)
def test_a_slip_in_the_evidence_is_refused(graph, row, cause):
    with pytest.raises(InputError, match=f"Row 1 .*{cause}"):
        graph(HEADER + row)
