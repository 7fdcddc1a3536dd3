from playwright.sync_api import expect

QUOTES = [
    (50, "Standard", False, "$5.00"),
    (50, "Express", True, "$14.00"),
    (900, "Standard", True, "$23.00"),
]


def test_quotes(page):
    price = page.get_by_label("Price")
    page.goto("/shipping.html")
    for value, speed, insured, expected in QUOTES:
        page.get_by_label("Value").fill(str(value))
        page.get_by_label("Speed").select_option(speed)
        page.get_by_label("Insure").set_checked(insured)
        page.get_by_role("button", name="Get a quote").click()
        expect(price).not_to_be_empty()
        assert price.inner_text() == expected
