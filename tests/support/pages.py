"""Opening a page in the browser, and what every kind of page must pass there."""

from axe_playwright_python.base import AXE_SCRIPT

DESKTOP, PHONE, PAPER = 1280, 360, 688
"""In CSS pixels. The last is A4 within its margins."""
_BY_LAYOUT = ["scrollable-region-focusable", "target-size", "link-in-text-block"]
# Axe's rule of contrast takes seconds, and colours do not change with the width.
_VIEWS = [
    (DESKTOP, "light", "screen", None),
    (PHONE, "dark", "screen", ["color-contrast", *_BY_LAYOUT]),
    (DESKTOP, "dark", "screen", _BY_LAYOUT),
    (PHONE, "light", "screen", _BY_LAYOUT),
    (PAPER, "dark", "print", _BY_LAYOUT),
]
_SERIOUS = """async rules => {
  const only = rules ? {runOnly: rules} : {};
  // Rows of one table are alike.
  const found = await axe.run({exclude: [".tall tbody tr:nth-child(n+4)"]}, {resultTypes: ["violations"], ...only});
  return found.violations.filter(one => ["serious", "critical"].includes(one.impact))
    .map(one => `${one.id}: ${one.nodes[0].html.slice(0, 200)}`);
}"""


def opened(browser, path, width=1000):
    page = browser.new_page(viewport={"width": width, "height": 800})
    trouble = []
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or trouble.append(request.url))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.goto(path.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    assert trouble == []
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0 && image.alt)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("script").count() == 1
    return page


def _those(page, selector, condition):
    found = f"all => all.filter(one => {condition}).map(one => one.ariaLabel ?? one.outerHTML.slice(0, 200))"
    return page.eval_on_selector_all(selector, found)


def inspected(browser, path):
    """The page, once it has passed on a desktop, on a phone and on paper, in both themes."""
    page = opened(browser, path, DESKTOP)
    assert _those(page, "a[href^='#']", "!document.getElementById(one.hash.slice(1))") == []
    assert _those(page, "[id]", "document.getElementById(one.id) != one") == []
    assert page.locator("nav a").all_inner_texts() == ["Summary", *page.locator("h2").all_inner_texts()]
    assert _those(page, "table:not(.tabular *)", "!one.closest('#methods ~ *')") == []
    page.evaluate(AXE_SCRIPT)
    for width, theme, medium, rules in _VIEWS:
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=theme, media=medium)
        view = f"{width} pixels, {theme}, {medium}"
        if medium == "print":
            page.evaluate("dispatchEvent(new Event('beforeprint'))")
        else:
            page.evaluate("scrollTo(0, document.body.scrollHeight)")
            assert 0 <= page.locator("nav").bounding_box()["y"] < 1, view
            # Axe would take a link that has scrolled under the navigation for a small one.
            page.evaluate("scrollTo(0, 0)")
        is_dark = page.evaluate("getComputedStyle(document.body).backgroundColor") != "rgb(255, 255, 255)"
        assert is_dark == (theme == "dark" and medium == "screen"), view
        assert page.evaluate("document.documentElement.scrollWidth") <= width, view
        # Only a table of numbers may run past the edge, and on paper none may.
        whole = ".scroll" if medium == "print" else ".scroll:has(.cards)" if width == PHONE else ".scroll:not(.tall)"
        assert not (cut := _those(page, whole, "one.scrollWidth > one.clientWidth + 1")), f"{view}: {cut}"
        assert not (found := page.evaluate(_SERIOUS, rules)), f"{view}: {found}"
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    page.set_viewport_size({"width": DESKTOP, "height": 800})
    page.emulate_media(color_scheme="light", media="screen")
    return page
