from playwright.sync_api import expect


def add(page, text):
    page.get_by_label("Note").fill(text)
    page.get_by_role("button", name="Add").click()


def test_a_note_is_listed_then_saved_or_taken_back(page):
    notes, held = page.get_by_role("listitem"), []
    page.goto("/notes.html")
    expect(page.get_by_role("button", name="Add")).to_be_enabled()
    page.route("**/api/notes", lambda route: held.append(route), times=1)
    add(page, "Order more tea")
    expect(notes).to_have_text(["Order more tea (saving)"])
    while not held:
        page.wait_for_timeout(20)
    held[0].continue_()
    expect(notes).to_have_text(["Order more tea"])

    add(page, "x" * 41)
    expect(page.get_by_role("alert")).to_contain_text("at most 40 characters")
    assert notes.all_inner_texts() == ["Order more tea"]

    page.reload()
    expect(page.get_by_role("button", name="Add")).to_be_enabled()
    assert notes.all_inner_texts() == ["Order more tea"]
