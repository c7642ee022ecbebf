"""The physician's screen in Firefox, driven through Marionette since Playwright needs a build of its own."""

import json
import shutil

import pytest

from tests.support import sites

marionette = pytest.importorskip("marionette_driver")
By, Keys = marionette.By, marionette.keys.Keys

# With no name lookup and no proxy, Firefox reaches the site by its loopback address and none of Mozilla's services.
PREFERENCES = {"network.dns.disabled": True, "network.proxy.type": 0, "network.trr.mode": 5}


@pytest.fixture
def firefox(clinic, tmp_path):
    program, port = shutil.which("firefox-esr") or shutil.which("firefox"), sites.free_port()
    if not program:
        pytest.skip("Firefox is not installed")
    preferences = (PREFERENCES | {"marionette.port": port}).items()
    (tmp_path / "user.js").write_text("".join(f'user_pref("{name}", {json.dumps(v)});\n' for name, v in preferences))
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", tmp_path]
    process = clinic.site.spawn(["env", f"HOME={tmp_path}", *command])
    driver = marionette.marionette.Marionette(port=port)
    driver.start_session(timeout=120)
    yield Window(driver)
    driver.delete_session()
    clinic.site.kill(process)


class Window:
    def __init__(self, driver):
        self.driver = driver

    def texts(self, selector):
        """Of the elements that are drawn."""
        return [one.text for one in self.driver.find_elements(By.CSS_SELECTOR, selector) if one.is_displayed()]

    def attribute(self, name):
        return self.driver.find_element(By.CSS_SELECTOR, f"[{name}]").get_attribute(name)

    def until(self, condition):
        wait = marionette.Wait(self.driver, timeout=60, ignored_exceptions=marionette.errors.StaleElementException)
        wait.until(lambda _: condition())

    def press(self, *keys):
        self.driver.actions.sequence("key", "keyboard").send_keys("".join(keys)).perform()

    def shows(self, *answers):
        self.until(lambda: self.texts(".pick .answer") == list(answers))

    def has_saved(self):
        self.until(lambda: "✓ Saved" in self.texts("#status")[0])


def test_keys_answer_a_reload_keeps_the_answers_and_a_submission_is_stored(clinic, firefox):
    firefox.driver.navigate(clinic.link("blind", clinic.new_email()))
    firefox.driver.find_element(By.XPATH, "//button[normalize-space()='Sign in']").click()
    firefox.until(lambda: "/projects/" in firefox.driver.get_url())
    firefox.driver.navigate(clinic.url("blind"))
    firefox.shows("To do", "To do", "To do")
    name, response = firefox.attribute("data-owner"), firefox.attribute("data-response-id")

    firefox.press("yy", Keys.ARROW_LEFT, "n")
    firefox.shows("Yes", "No", "To do")
    # In Firefox a slash or an apostrophe would open Quick Find, if the note did not have the keys.
    firefox.press("c", "y/n isn't clear", Keys.ESCAPE)
    firefox.has_saved()
    firefox.driver.refresh()
    firefox.shows("Yes", "No", "To do")

    firefox.press("y", Keys.RETURN)
    firefox.until(lambda: firefox.attribute("data-response-id") != response)
    firefox.has_saved()
    labels = [row["label"] for row in clinic.export("blind", "labels") if row["physician"] == name]
    assert labels == ["true", "false", "true"]
    assert "y/n isn't clear" in [row["note"] for row in clinic.export("blind", "history") if row["rater"] == name]
