"""A site with a mail server and an OpenID Connect provider, both real sockets on loopback."""

from tests.support.servers import Site, find_free_port, open_browser_page, wait_until
from tests.support.toy_challenge import write_toy_directory

PASSWORD = dict.fromkeys(["password1", "password2"], "a long passphrase")


def submit_form(page, url=None, button="main form button", **fields):
    if url:
        page.goto(url)
    for name, value in fields.items():
        page.fill(f"main [name={name}]", value)
    with page.expect_navigation():
        page.click(button)


def accept_rules(page):
    page.check("[name=accept]")
    submit_form(page)
    return page.inner_text("main")


def create_sso_site(provider, tmp_path, **environment):
    site = Site(
        tmp_path / "data",
        HELDOUT_OIDC_URL=provider,
        HELDOUT_OIDC_CLIENT_ID="heldout",
        HELDOUT_OIDC_SECRET="secret",
        **environment,
    )
    site.run(
        "load_challenge", write_toy_directory(tmp_path / "toy", title="Toy\nBcc: eve@example.org")
    )
    return site


def test_verification_reset_announcements_roster_links_and_sso(inbox, provider, tmp_path):
    port = find_free_port()
    url = f"http://127.0.0.1:{port}"
    site = create_sso_site(provider, tmp_path, HELDOUT_URL=url, EMAIL_URL=inbox.url)
    with site.serve(f"--port={port}"), open_browser_page() as page:
        submit_form(
            page, f"{site.url}/account/signup/", username="ann", email="ann@example.org", **PASSWORD
        )
        page.goto(f"{site.url}/c/toy/join/")
        assert "sent to ann@example.org" in page.inner_text("main")
        assert "not confirmed" in page.context.request.get(f"{site.url}/account/email/").text()
        submit_form(page, inbox.pop_message()[2])
        assert "You have joined" in accept_rules(page)

        page.context.clear_cookies()
        submit_form(page, f"{site.url}/account/password/forgotten/", email="ann@example.org")
        reset_link = inbox.pop_message()[2]
        submit_form(page, reset_link, **dict.fromkeys(PASSWORD, "another passphrase"))
        assert "ann" in page.inner_text("header")
        page.goto(reset_link)
        assert "no longer works" in page.inner_text("main")
        page.goto(f"{site.url}/account/email/")
        page.fill("[type=email]", "a@example.org")
        submit_form(page, button="[name=action_add]")
        assert inbox.pop_message()[0] == "a@example.org"
        submit_form(page, button="form:has([value='a@example.org']) [name=action_remove]")
        assert page.locator("form.card strong").all_inner_texts() == ["ann@example.org"]

        page.context.clear_cookies()
        submit_form(page, site.login_link)
        submit_form(page, f"{site.url}/c/toy/manage/announcements/", text="New <b>data</b>")
        assert "Bcc" not in wait_until(lambda: inbox)[0]
        address, text, link = inbox.pop_message()
        assert (address, "/account/unsubscribe/" in link) == ("ann@example.org", True)
        assert f"{site.url}/c/toy/" in text.split()
        assert text.startswith("New <b>data</b>")

        page.goto(f"{site.url}/c/toy/manage/course/")
        roster = b"name,email\nStudent One,one@example.org\n"
        page.set_input_files("[name=file]", {"name": "r.csv", "mimeType": "", "buffer": roster})
        submit_form(page, button="form:has([name=file]) button")
        submit_form(page, button="button[name=import]")
        submit_form(page, button="button:text('E-mail the links')")
        submit_form(page, button="button:text('Send the messages')")
        address, _, link = inbox.pop_message()
        assert (address, "/enrol/" in link) == ("one@example.org", True)

        for is_new in (True, False):
            page.context.clear_cookies()
            submit_form(page, f"{site.url}/account/login/", button="text=Use single sign-on")
            if is_new:
                submit_form(page, email="remote@example.org")
            assert "remote" in page.inner_text("header")


def test_sso_identity_joins_from_one_account_only(provider, tmp_path):
    site = create_sso_site(provider, tmp_path)
    with site.serve(), open_browser_page() as page:
        for name, expected in [("ann", "You have joined"), ("ann2", "Another account has joined")]:
            page.context.clear_cookies()
            submit_form(page, f"{site.url}/account/signup/", username=name, **PASSWORD)
            submit_form(page, f"{site.url}/c/toy/join/", button="button:text('Use single sign-on')")
            assert expected in accept_rules(page)
            page.goto(f"{site.url}/account/sso/")
            submit_form(page, button="button:text('Disconnect')")
            assert "is not connected" in page.inner_text("main")


def test_sso_mode_reserves_a_deleted_name_and_restores_the_entrant(provider, tmp_path):
    site = create_sso_site(provider, tmp_path, HELDOUT_SIGNUP="sso")
    with site.serve(), open_browser_page() as page:
        sso_button = "button:text('Use single sign-on')"
        submit_form(page, f"{site.url}/c/toy/join/", button=sso_button)
        submit_form(page)
        assert "You have joined" in accept_rules(page)
        submit_form(page, f"{site.url}/account/delete/", username="remote")

        submit_form(page, f"{site.url}/c/toy/join/", button=sso_button)
        submit_form(page, username="Remote")
        assert "already exists" in page.inner_text("main")
        submit_form(page, username="remote2")
        accept_rules(page)

        page.context.clear_cookies()
        submit_form(page, site.login_link)
        page.goto(f"{site.url}/c/toy/manage/log/")
        assert "remote2 returned" in page.inner_text("main")


def test_closed_signup_admits_a_new_sso_identity_only_by_roster_link(provider, tmp_path):
    site = create_sso_site(provider, tmp_path, HELDOUT_SIGNUP="closed")
    create_row = (
        "from challenge.models import Challenge;"
        "print(Challenge.objects.get().students.create(name='Ann', number='1').get_absolute_url())"
    )
    link = site.run("shell", "-c", create_row).stdout.split()[-1]
    with site.serve(), open_browser_page() as page:
        sso_button = "button:text('Use single sign-on')"
        submit_form(page, f"{site.url}/account/login/", button=sso_button)
        assert "Sign-up is closed" in page.inner_text("main")

        submit_form(page, site.url + link, button="text=Create an account")
        submit_form(page, button=sso_button)
        submit_form(page)
        assert "You have joined" in accept_rules(page)

        page.context.clear_cookies()
        submit_form(page, f"{site.url}/account/login/", button=sso_button)
        assert "remote" in page.inner_text("header")
