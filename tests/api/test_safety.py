import http.client

from service import Service, quietside

KEY = "a-key-of-16-characters"


def test_no_place_and_no_job_id_reaches_the_log(service):
    service.http.get("/v1/exposure?lat=60.16861&lon=24.94071")
    service.http.get("/v1/exposure?lat=60.16861&lon=Bulevardi")
    service.http.get("/Bulevardi/12")
    service.http.post("/v1/exposure", json={"receivers": [{"address": "Bulevardi 12, Helsinki"}]})
    location = service.submit("address\nBulevardi 12 Helsinki").headers["Location"]
    assert service.wait(location)["status"] == "successful"
    log = service.log_path.read_text()
    assert "GET /v1/exposure 200" in log
    assert not any(secret in log for secret in ("60.16", "24.94", "Bulevardi", location[-32:]))


def test_only_the_listed_sites_may_ask_from_a_browser(service):
    listed, other = (
        service.http.get("/v1/model", headers={"Origin": f"https://{name}.example"}) for name in ("gis", "x")
    )
    assert listed.headers["access-control-allow-origin"] == "https://gis.example"
    assert other.status_code == 403 and "access-control-allow-origin" not in other.headers
    assert service.http.get("/v1/model", headers={"Host": "rebound.example"}).status_code == 403


def test_a_huge_upload_is_refused_before_it_is_sent(service):
    connection = http.client.HTTPConnection(service.url.removeprefix("http://"), timeout=30)
    connection.request("POST", "/v1/jobs", headers={"Content-Length": str(10**10)})
    assert connection.getresponse().status == 413
    connection.close()


def test_an_open_address_needs_a_key():
    refused = quietside("serve", "--host", "0.0.0.0", "--port", "0")
    assert refused.returncode == 1 and "QUIETSIDE_API_KEY" in refused.stderr


def test_with_a_key_only_health_is_open(tmp_path):
    with Service(tmp_path / "log", api_key=KEY, data_dir=tmp_path) as keyed:
        assert keyed.http.get("/healthz").status_code == 200
        assert keyed.submit("lat,lon\n1,2").status_code == 401
        headers = ({}, {"X-API-Key": "wrong"}, {"X-API-Key": KEY}, {"Authorization": f"Bearer {KEY}"})
        assert [keyed.http.get("/v1/model", headers=one).status_code for one in headers] == [401, 401, 200, 200]
