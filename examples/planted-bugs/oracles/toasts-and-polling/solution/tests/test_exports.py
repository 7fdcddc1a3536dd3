from playwright.sync_api import expect


def test_a_toast_tells_how_each_export_ended_and_then_goes(page):
    toasts, button = page.get_by_role("status"), page.get_by_role("button", name="Export")
    page.goto("/exports.html")
    button.click()
    expect(toasts).to_have_text("Orders exported")
    expect(button).to_be_enabled()

    page.get_by_label("Table").select_option("Archive")
    button.click()
    expect(toasts).to_contain_text("Archive could not be exported")
    expect(toasts).to_be_empty(timeout=4000)
