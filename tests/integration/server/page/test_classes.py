"""The sections of the page that add, show and change classes, in Chromium."""

import re
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect
from support import encode_png, write_classes

import facl

pytestmark = pytest.mark.browser

MARKUP = '<img src=x onerror="alert(1)"> a/..'


def submit_class(driver, name):
    driver.page.get_by_label("Name", exact=True).fill(name)
    driver.page.keyboard.press("Enter")


def test_camera_burst_adds_class_that_live_view_predicts(empty_driver, page):
    expect(page.locator("#welcome")).to_be_visible()
    empty_driver.get_button("Use camera", "#teach").click()
    empty_driver.get_button("Hold to record").hover()
    page.mouse.down()
    expect(page.locator("#tray li").nth(2)).to_be_visible()
    page.mouse.up()
    submit_class(empty_driver, "green")
    expect(page.locator("#teach .message")).to_contain_text("to “green”")

    empty_driver.get_button("Use camera", "#recognize").click()

    expect(page.locator("#live .neighbors bdi").first).to_have_text("green")
    expect(page.locator("#teach video")).to_have_js_property("srcObject", None)
    empty_driver.get_button("Keep this photo").click()
    expect(page.locator("#review figcaption")).to_contain_text("camera-")
    assert empty_driver.get_counts()["green"] > 1


def test_frame_captured_just_before_submission_is_saved(empty_driver, page):
    empty_driver.get_button("Use camera", "#teach").click()
    page.get_by_label("Name", exact=True).fill("green")
    capture_button = empty_driver.get_button("Hold to record")
    expect(capture_button).to_be_visible()

    capture_button.evaluate("button => { button.click(); button.form.requestSubmit(); }")

    expect(page.locator("#teach .message")).to_contain_text("to “green”")
    expect(page.locator("#tray li")).to_have_count(0)
    assert empty_driver.get_counts() == {"green": 1}


def test_existing_name_needs_confirmation(driver):
    driver.choose_images("#teach", 0, [20])
    submit_class(driver, "kind0")
    expect(driver.question).to_contain_text("already a class “kind0”, with 8 photos")
    driver.get_button("Cancel", "#question").click()
    assert driver.get_counts()["kind0"] == 8

    submit_class(driver, "Kind0 ")
    driver.get_button("Add to “kind0”").click()
    driver.assert_totals(4, 33)

    driver.choose_images("#teach", 7, [0])
    submit_class(driver, "Kind0")
    driver.get_button("Make a separate “Kind0”").click()
    driver.assert_totals(5, 34)


def test_tray_is_disabled_while_saving_and_retained_after_failure(driver, page):
    routes = []
    page.route("**/classes?name=*", lambda route: routes.append(route), times=1)
    driver.choose_images("#teach", 7, range(3))
    driver.choose_files("#teach", {"broken.png": b"text"})
    driver.get_button("Leave out 7-0.png").click()
    with page.expect_request("**/classes?name=*"):
        submit_class(driver, "new")

    expect(driver.get_button("Leave out 7-1.png")).to_be_disabled()
    routes[0].abort()
    driver.get_button("Retry", "#teach").click()

    expect(page.locator("#teach .message")).to_contain_text(re.compile("Added 2 .*broken.png"))
    images = driver.client.get("/images?name=new").json()
    assert [image["name"] for image in images] == ["7-1.png", "7-2.png"]


def test_dropped_class_directories_become_classes(driver, tmp_path):
    driver.drop_paths("#teach", write_classes(tmp_path / "more", [7, 8], range(2)))

    driver.get_button("Teach 4 photos").click()

    driver.assert_totals(6, 36)
    assert list(driver.get_counts())[-2:] == ["kind7", "kind8"]


def test_gallery_marks_moves_and_removes_images(driver, page):
    driver.client.post("/classes?name=kind0", files={"files": ("wrong.png", encode_png(2, 31))})
    driver.open_class("kind0")
    expect(page.locator("#gallery li").first).to_have_class("warning")
    expect(page.locator("#gallery img[src^='blob:']")).to_have_count(9)

    page.get_by_label("wrong.png").check()
    driver.get_button("Move to…").click()
    driver.submit_question("kind1")
    expect(page.locator("#gallery li")).to_have_count(8)
    page.get_by_label("0-0.png").check()
    driver.get_button("Remove photos").click()
    driver.get_button("Remove", "#question").click()

    expect(page.locator("#gallery li")).to_have_count(7)
    assert driver.get_counts() == {"kind0": 7, "kind1": 9, "kind2": 8, "kind3": 8}


def test_merge_is_listed_in_history_and_undone(driver, page):
    driver.open_class("kind0")
    driver.get_button("Merge into…").click()
    driver.submit_question("kind1")
    expect(page.locator("#gallery-title")).to_have_text("kind1")
    driver.get_button("Close", "#gallery").click()
    driver.get_button("History").click()
    expect(page.locator("#history li").first).to_contain_text("Merged")
    page.keyboard.press("Escape")

    page.locator("#undo").click()
    driver.get_button("Undo", "#question").click()

    driver.assert_totals(4, 32)


def test_remove_class_shows_count_that_other_client_changed(driver, make_parts):
    driver.open_class("kind0")
    driver.client.post("/classes?name=kind0", files=make_parts(0, [20]))
    driver.get_button("Remove class").click()
    expect(driver.question).to_contain_text("9 photos")

    driver.client.post("/classes?name=kind0", files=make_parts(0, [21]))
    driver.get_button("Remove", "#question").click()
    expect(driver.question).to_contain_text("10 photos")
    assert driver.get_counts()["kind0"] == 10

    driver.get_button("Remove", "#question").click()
    driver.assert_totals(3, 24)


def test_long_class_list_is_searched_and_rename_error_stays_in_dialog(
    create_driver, page, model_directory
):
    with facl.edit(model_directory) as model:
        record = model.state.classes["kind0"]
        one_image = type(record).from_feature_set(record.to_feature_set().select(np.arange(1)))
        names = ["Bravo-Orange-Juice", *(f"Café {number}" for number in range(999))]
        model.set_classes({**model.state.classes, **{name: replace(one_image) for name in names}})
    driver = create_driver()
    driver.open()
    driver.get_button("Show more (904 left)").click()
    expect(page.locator("#classes li")).to_have_count(200)

    driver.open_class("Café 800")
    driver.get_button("Rename").click()
    driver.submit_question("kind1")
    expect(driver.question.locator(".error")).to_contain_text("already a class “kind1”")
    expect(driver.question.locator(".error")).to_be_in_viewport()
    driver.get_button("Cancel", "#question").click()
    driver.get_button("Close", "#gallery").click()

    page.get_by_label("Search classes").fill("orange juice")
    expect(page.locator("#classes bdi")).to_have_text(["Bravo-Orange-Juice"])
    page.get_by_label("Search classes").fill("777 cafe")
    expect(page.locator("#classes bdi")).to_have_text(["Café 777"])


def test_markup_stays_text_and_page_fits_phone(driver, page):
    page.set_viewport_size({"width": 340, "height": 700})
    name = MARKUP + "w" * 60
    driver.choose_images("#teach", 7, range(5))
    submit_class(driver, name)
    expect(page.locator("#teach .message")).to_contain_text(f"Added 5 photos to “{name}”")

    driver.choose_images("#recognize", 7, [20, 21])
    expect(page.locator("#review .choices bdi").first).to_have_text(name)
    driver.open_class(name)

    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    assert page.locator("#gallery").evaluate("(x) => x.scrollWidth <= x.clientWidth")
