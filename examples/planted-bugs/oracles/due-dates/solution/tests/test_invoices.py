DUE = {"Ada": "2030-03-20", "Bo": "2030-03-14", "Cy": "2030-03-15", "Di": "2030-03-13"}


def test_invoices_in_order_on_an_evening_in_los_angeles(browser, base_url):
    with browser.new_context(base_url=base_url, timezone_id="America/Los_Angeles") as context:
        page = context.new_page()
        page.clock.set_fixed_time("2030-03-15T03:00:00Z")  # still the 14th there
        page.goto("/invoices.html")
        for customer, due in DUE.items():
            page.get_by_label("Customer").fill(customer)
            page.get_by_label("Due date").fill(due)
            page.get_by_role("button", name="Add").click()
        assert page.get_by_role("listitem").all_inner_texts() == [
            "Di: overdue",
            "Bo: due today",
            "Cy: due tomorrow",
            "Ada: due in 6 days",
        ]
