import gzip

import mapbox_vector_tile
import mercantile
import pyogrio
import pytest

from service import Service
from stand_ins import StandIn

TILE = mercantile.tile(24.9408, 60.1686, 17)


def path(tile):
    return f"/v1/tiles/{tile.z}/{tile.x}/{tile.y}.mvt"


def properties(reply, layer):
    return [one["properties"] for one in mapbox_vector_tile.decode(reply.content)[layer]["features"]]


def test_the_tilejson_leads_to_tiles_with_its_layers_and_fields(service):
    about = service.http.get("/v1/tiles.json").json()
    west, south, east, north = about["bounds"]
    assert west < 24.9408 < east and south < 60.1686 < north and "OpenStreetMap" in about["attribution"]
    reply = service.http.get(about["tiles"][0].format(**TILE._asdict()))
    assert reply.headers["content-type"] == "application/vnd.mapbox-vector-tile"
    for layer in about["vector_layers"]:
        assert set() < {name for one in properties(reply, layer["id"]) for name in one} <= set(layer["fields"])


def test_a_tile_has_the_levels_of_the_view_and_walls_that_span_them(service):
    reply, box = service.http.get(path(TILE)), ",".join(map(str, mercantile.bounds(TILE)))
    in_view = {one["id"]: one["properties"] for one in service.http.get(f"/v1/buildings?bbox={box}").json()["features"]}
    answered = [one for one in properties(reply, "buildings") if one["status"] == "ok"]
    assert len(answered) > 10
    spans_db = []
    for building in answered:
        for name in ("lden_most", "lden_least", "lnight_map_most"):
            assert building[name] == pytest.approx(in_view[building["id"]][name], abs=0.051)
        walls_db = [one["lden"] for one in properties(reply, "facades") if one["id"] == building["id"]]
        assert all(building["lden_least"] - 0.1 <= level <= building["lden_most"] + 0.1 for level in walls_db)
        spans_db.append(max(walls_db, default=0) - min(walls_db, default=0))
    assert max(spans_db) > 10


def test_the_closest_tiles_have_the_levels_of_their_parent(service):
    whole = {one["id"]: one for one in properties(service.http.get(path(TILE)), "buildings")}
    quarters = [properties(service.http.get(path(child)), "buildings") for child in mercantile.children(TILE)]
    assert {one["id"]: one for quarter in quarters for one in quarter} == whole


def test_gdal_reads_a_tile_in_its_place(service, tmp_path):
    (file := tmp_path / f"{TILE.z}-{TILE.x}-{TILE.y}.mvt").write_bytes(service.http.get(path(TILE)).content)
    drawn = pyogrio.read_dataframe(file, layer="buildings").to_crs(4326).dropna(subset="lden_most")
    largest = drawn.iloc[drawn.to_crs(3067).area.argmax()]
    inside = largest.geometry.representative_point()
    home = service.http.get("/v1/exposure", params={"lat": inside.y, "lon": inside.x}).json()["properties"]
    assert home["building_id"] == largest["id"]


def test_a_tile_is_kept_and_not_sent_twice(service):
    first = service.http.get(path(TILE))
    assert service.http.get(path(TILE), headers={"If-None-Match": first.headers["etag"]}).status_code == 304
    (stored,) = service.data_dir.glob(f"cache/vector/*-{TILE.z}-{TILE.x}-{TILE.y}.*")
    assert gzip.decompress(stored.read_bytes()) == first.content
    stored.write_bytes(stored.read_bytes()[:100])
    again = service.http.get(path(TILE), headers={"Accept-Encoding": "identity"})
    assert again.content == first.content and "content-encoding" not in again.headers


def test_further_out_squares_count_every_building_once(service):
    far = mercantile.parent(TILE, zoom=12)
    squares = properties(service.http.get(path(far)), "buildings")
    wider = properties(service.http.get(path(mercantile.parent(far, zoom=9))), "buildings")
    assert 100 < sum(one["count"] for one in squares) <= sum(one["count"] for one in wider)
    assert all(one["lden_least"] < one["lden_most"] for one in squares if one["sampled"])


def test_a_tile_starts_no_download_and_a_wrong_one_is_not_found(tmp_path):
    with (
        StandIn(lambda _: b"") as overpass,
        Service(tmp_path / "log", offline=0, overpass_url=overpass.url, data_dir=tmp_path) as online,
    ):
        for zoom in (3, 10, 14, 17):
            assert online.http.get(path(mercantile.tile(6.08, 50.77, zoom))).status_code == 204
        assert online.http.get("/v1/tiles/9/512/0.mvt").status_code == 404
        assert overpass.requests == []
