import io
import time
import zipfile
from urllib.parse import quote
from urllib.request import urlopen

from osard.storage.journal import FILE_NAME
from rig.journals import fill_journal


def test_history_leads_to_a_report_in_which_the_label_is_text(rig, page):
    label, daemon = "<img src=x>&", rig.daemon()
    daemon.state.mkdir()
    fill_journal(daemon.state / FILE_NAME, 100, time.time() - 7 * 86_400, 5000, label, {})
    page.open(daemon.start(), f"history?label={quote(label)}")
    page.shows("#reports", "Report by day")
    with urlopen(page.each("#reports a", "href")[2]) as response:
        assert "hours.csv" in zipfile.ZipFile(io.BytesIO(response.read())).namelist()
    page.tick("#reports a")
    page.shows("h1", f"Sound report: {label}")
    assert "Events: 100. Minutes: 5.0." in page.text("body")
    assert (len(page.all("svg")), page.all("img")) == (4, [])
    assert page.run("return getComputedStyle(document.querySelector('.plots')).display") == "grid"
    assert (daemon.state / "console.token").read_text() not in page.driver.page_source
