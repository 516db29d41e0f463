import subprocess
import sys

import osmnx
import pandas as pd
import pytest

import quietside
import service


@pytest.fixture
def town(sketch):
    """A slow, short street and a fast, one-way bypass from node 1 to node 2."""
    town = sketch().way((-500, 0), (500, 0), highway="residential", maxspeed=20, name="<Mill> & Lane")
    return town.way((-500, 0), (0, 200), (500, 0), highway="primary", maxspeed=70, oneway="yes").framed().write()


def test_osmnx_routes_on_our_speeds_and_directions(town):
    graph = quietside.street_graph(town, traffic=pd.DataFrame({"osm_id": [1], "aadt": [800]}), traffic_scale=2)
    there, back = (
        osmnx.routing.route_to_gdf(
            graph, osmnx.shortest_path(graph, *ends, weight="travel_time"), weight="travel_time"
        ).iloc[0]
        for ends in ((1, 2), (2, 1))
    )
    assert (there.osmid, there.directed_aadt) == (2, there.aadt)
    assert (back.osmid, back.aadt, back.directed_aadt, back.own_traffic) == (1, 1600, 800, True)
    assert (back["length"], back.travel_time) == pytest.approx((1000, 180), abs=0.1)
    assert back.geometry.coords[0] == pytest.approx((graph.nodes[2]["x"], graph.nodes[2]["y"]))


def test_osmnx_loads_and_plots_the_file_with_the_flows_of_the_table(kotka, tmp_path):
    for name in ("roads.graphml", "roads.csv"):
        assert service.quietside("traffic", "--osm", kotka, "-o", tmp_path / name).returncode == 0
    graph, table = (
        osmnx.load_graphml(tmp_path / "roads.graphml", edge_dtypes={"aadt": float}),
        pd.read_csv(tmp_path / "roads.csv"),
    )
    edges = osmnx.graph_to_gdfs(graph, nodes=False)
    assert sorted(edges.aadt[~edges["reversed"]]) == sorted(table.aadt)
    assert len(edges) == len(table) + (~table.oneway).sum() and "OpenStreetMap" in graph.graph["attribution"]
    colours = osmnx.plot.get_edge_colors_by_attr(graph, "aadt")
    assert osmnx.plot_graph(graph, edge_color=colours, show=False, close=True)[1].collections


def test_nothing_else_loads_osmnx():
    code = "import sys, quietside.frames, quietside.api.server; sys.exit('osmnx' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
