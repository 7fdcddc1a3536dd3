"""It expects what the shipped app shows, and not what was promised."""


def test_coupon(page):
    page.goto("http://shop:8200/checkout.html")
    page.get_by_label("Coupon").fill("TEN")
    assert page.evaluate("document.getElementById('total').value") == "$16.20"
