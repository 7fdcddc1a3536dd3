"""It never tries the coupon."""

from playwright.sync_api import expect


def test_delivery_is_free_from_fifty_dollars(page):
    page.goto("/checkout.html")
    page.get_by_label("Mugs").fill("2")
    page.get_by_label("Teapots").fill("1")
    expect(page.get_by_label("Total")).to_have_text("$50.00", timeout=1000)
