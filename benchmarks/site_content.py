"""What the `pages` row adds to a site of this checkout, and its URLs. Runs in the site's shell."""

import json

from django.core.files.base import ContentFile
from django.db.models import Count
from django.test import Client
from django.urls import reverse

from challenge.access import build_viewer
from challenge.files.roster_files import read_roster
from challenge.markdown import render_markdown
from challenge.models import Challenge, Entry, FieldValue, Notification, Post, Thread, Token, User
from challenge.usecases.challenges import images
from challenge.usecases.challenges.editing import configure_challenge
from challenge.usecases.entries.field_edits import update_fields
from challenge.usecases.notifications.delivery import build_unsubscribe_path
from challenge.usecases.people import accounts
from challenge.usecases.people.roster_import import import_roster
from challenge.usecases.wizard import workflow
from datasets.entry_fields import EntryField
from tests.support.images import make_image
from tests.support.populated_site import list_routes

POST_TEXT = "Is **cross-validation** on `train.csv` a fair estimate of the final score? " * 8
STUDENT_COUNT = 1000
LEADERBOARD_QUERIES = ["?split=test", "?entries=all&dataset=ada&page=40&offset=4000"]
QUERIES = {
    "ranking": [*LEADERBOARD_QUERIES, "?q=entrant9"],
    "ranking_csv": LEADERBOARD_QUERIES,
    "api:leaderboard": LEADERBOARD_QUERIES,
    "all_entries": ["?page=900"],
    "api:entries": ["?offset=90000"],
    "people": ["?page=9"],
    "forum": ["?page=9999", "?q=fair+score", "?q=absent"],
    "thread": ["?page=9999"],
    "notifications": ["?page=9999"],
    "operator_users": ["?page=9", "?q=entrant9"],
    "embed": ["?limit=100"],
    "api:comparison": ["?first=1&second=3"],
    "api:significance": ["?dataset=ada"],
    "significance": ["?dataset=ada"],
    "lms_gradebook": ["?format=canvas"],
}


def seed_content(post_count: int) -> None:
    """Add posts, as many notifications, entry fields, an image, a roster and a wizard. Print the
    sessions of an operator and of an account that has not joined, as JSON.

    Half of the posts are in one thread, and each of the others is a thread.
    """
    challenge = Challenge.objects.get()
    organizer, entrant = (User.objects.get(username=name) for name in ("organizer", "entrant0"))
    _seed_posts(challenge, post_count // 2, 1)
    thread = _seed_posts(challenge, 1, post_count // 2)
    fields = {"challenge": challenge, "challenge_title": challenge.spec.title, "thread": thread}
    Notification.objects.bulk_create(
        Notification(user=entrant, text="A reply", path=thread.get_post_url(index + 1), **fields)
        for index in range(post_count)
    )
    images.upload_image(challenge, organizer, "map.png", make_image())
    _seed_entry_fields(challenge, organizer, entrant)
    _seed_roster(Challenge.objects.get(), organizer)
    thread.posts.filter(number=1).update(author=entrant)
    Token.objects.filter(user=organizer).update(scope=Token.Scope.ORGANIZE)
    organizer.can_create_challenges = True
    organizer.save()
    workflow.start_wizard(organizer, "tables")
    sessions = {}
    for role in ("operator", "nonmember"):
        user = User.objects.create(username=role, is_superuser=role == "operator")
        (client := Client()).force_login(user)
        sessions[role] = client.cookies["sessionid"].value
    print(json.dumps(sessions))


def _seed_posts(challenge: Challenge, thread_count: int, post_count: int) -> Thread:
    """Insert `thread_count` threads with `post_count` posts each, and return the last."""
    user_ids = list(challenge.memberships.values_list("user", flat=True))
    threads = Thread.objects.bulk_create(
        Thread(
            challenge=challenge,
            title=f"Question {index}",
            author_id=user_ids[index % len(user_ids)],
            is_by_organizer=False,
            last_number=post_count,
            reply_count=post_count - 1,
        )
        for index in range(thread_count)
    )
    text = {"text": POST_TEXT, "html": render_markdown(POST_TEXT), "search_text": POST_TEXT.lower()}
    Post.objects.bulk_create(
        Post(
            thread=thread,
            number=index + 1,
            author_id=user_ids[(thread.pk + index) % len(user_ids)],
            is_by_organizer=False,
            **text,
        )
        for thread in threads
        for index in range(post_count)
    )
    return threads[-1]


def _seed_roster(challenge: Challenge, organizer: User) -> None:
    rows = (f"Student {index},student{index}@example.org\n" for index in range(STUDENT_COUNT))
    content = ("name,email\n" + "".join(rows)).encode()
    import_roster(challenge, read_roster(content, "roster.csv")[0], "roster.csv", organizer)


def _seed_entry_fields(challenge: Challenge, organizer: User, entrant: User) -> None:
    """Every entry gets a value in a leaderboard column, and the first an attachment too."""
    fields = [
        EntryField(name="paper", title="Paper", type="file", visibility="public"),
        EntryField(name="note", title="Note", visibility="public", column=True),
    ]
    spec = challenge.spec.model_copy(update={"entry_fields": fields})
    configure_challenge(challenge, organizer, spec, {"overview": "Text.", "paper": "Text."})
    FieldValue.objects.bulk_create(
        FieldValue(entry_id=entry_id, name="note", type=fields[1].type, value="A note")
        for entry_id in Entry.objects.values_list("pk", flat=True)
    )
    viewer = build_viewer(Challenge.objects.get(), entrant)
    update_fields(viewer, Entry.objects.get(pk=1), {"paper": ContentFile(b"%PDF-", "paper.pdf")})


def list_urls() -> list[str]:
    """Return a URL of each route, and variants with other queries."""
    challenge = Challenge.objects.get()
    snapshot = challenge.snapshots.only("pk").first()
    entry_counts = challenge.entries.values_list("entrant").annotate(count=Count("pk"))
    files = challenge.file_sets.get(track="agnostic", dataset="ada").manifest.files
    values = {"slug": "alvspk", "track": "agnostic", "dataset": "ada", "suffix": "csv"} | {
        "entrant_id": entry_counts.order_by("-count")[0][0],
        "snapshot_id": snapshot.pk if snapshot else 1,
        "thread_id": challenge.threads.latest("last_number").pk,
        "key": challenge.students.earliest("pk").key,
        "path": max(files, key=lambda file: file.size).path,
    }
    names = dict.fromkeys(["dataset", "file_preview", "public_file"], "ada")
    names |= {"report_table": "participation", "image": "map.png"}
    names["edit_phase"] = challenge.spec.phase.name
    urls = [build_unsubscribe_path(1), accounts.build_login_path(User.objects.latest("pk"))]
    for route, parameters in list_routes().items():
        # Other parameters identify rows that do not depend on the number of entries.
        arguments = dict.fromkeys(parameters, "1") | values | {"name": names.get(route, "paper")}
        path = reverse(route, kwargs={name: arguments[name] for name in parameters})
        urls += [path + query for query in ["", *QUERIES.get(route, [])]]
    return urls


def print_urls() -> None:
    print(*list_urls(), sep="\n")
