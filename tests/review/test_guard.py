import io

from PIL import Image

from tests.review.reviews import reviewing


def test_only_the_pages_own_requests_are_answered(tab, output):
    body = {"revision": tab.state["revision"], "place": {"view": "sample"}, "label": "login"}

    def statuses(**headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        read = tab.client.get("/api/state", headers=headers)
        return read.status_code, tab.client.post(
            "/api/label", json=body, headers=headers
        ).status_code

    assert statuses() == (200, 403)
    for origin in ("http://site.invalid", "null", "http://127.0.0.1:1"):
        assert statuses(Origin=origin) == (403, 403)
    for host in ("site.invalid", "localhost.site.invalid:8001"):
        assert statuses(Host=host, Origin=f"http://{host}") == (403, 403)
    assert statuses(Sec_Fetch_Site="same-site") == (403, 403)
    assert not output.exists()
    assert statuses(Host="localhost:9000", Origin="http://localhost:9000") == (200, 200)


def test_a_link_opens_the_page_but_no_site_can_frame_it(tab):
    response = tab.client.get("/", headers={"Sec-Fetch-Site": "cross-site"})
    assert response.status_code == 200
    assert "frame-ancestors 'none'" in response.headers["content-security-policy"]


def test_a_photo_is_served_afresh_by_its_digest_and_never_by_a_path(photo_model, photos, output):
    with reviewing(photo_model, photos, output) as tab:
        own = tab.content["group"]["members"][0]
        served = Image.open(io.BytesIO(tab.client.get(own["image"]).content))
        with Image.open(photos / own["name"]) as original:
            assert (served.format, served.size) == ("JPEG", original.size)
        example = tab.go("suspects")["suspect"]["input"]
        assert tab.client.get(example["image"]).status_code == 200
        for path in ("/images/17", f"/images/{photos / own['name']}", "/%2e%2e/app.py"):
            assert tab.client.get(path).status_code == 404
