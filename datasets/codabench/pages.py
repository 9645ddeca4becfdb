"""A bundle's pages, terms and logo as the files of a challenge directory's `pages/`."""

import hashlib
import re
from contextlib import suppress
from functools import cache
from html import escape
from pathlib import Path
from posixpath import normpath
from urllib.parse import unquote

from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin

from client.errors import FileError
from client.formats.text import decode_text, quote_text
from datasets.codabench.bundle_files import BundleFiles
from datasets.codabench.competition import Competition
from datasets.directory_reader import MAX_TEXT_BYTES, DirectoryReader
from datasets.numbered_names import iter_numbered_names
from datasets.pages import IMAGE_DIRECTORY, convert_html_page, detect_image_type, get_page_path

MAX_TITLE_LENGTH = 40
MAX_SUMMARY_LENGTH = 500
BUILT_IN_NAMES = ("overview", "data", "rules")

_IMAGE_PATTERN = re.compile(
    r"(?P<start>!\[[^\]\n]{0,200}\]\()(?!data:)(?P<url><[^>\n]{1,999}>|[^)\n\"]{0,998}[^)\s\"])"
)


def _render_formula(latex: str, options: dict[str, bool]) -> str:
    delimiter = "$$" if options["display_mode"] else "$"
    return escape(f"{delimiter}{latex}{delimiter}")


_parser = MarkdownIt("js-default", {"html": True}).use(
    dollarmath_plugin,
    allow_labels=False,
    allow_space=False,
    allow_digits=False,
    double_inline=True,
    renderer=_render_formula,
)


def write_pages(
    competition: Competition, files: BundleFiles, target: Path, notes: list[str]
) -> None:
    """Appends to `notes`."""
    terms = files.locate_path(competition.terms) if competition.terms else None
    pages: dict[str, str] = {}
    (target / "pages").mkdir()
    for page in competition.pages:
        if (path := files.locate_path(page.file)) != terms:
            pages[_choose_name(page.title or path.stem, pages)] = _read_page(files, path, target)
    # Codabench opens on the first page, as heldout does on the overview.
    first = next((name for name in pages if name not in BUILT_IN_NAMES), None)
    if first and "overview" not in pages:
        pages["overview"] = pages.pop(first)
    description = competition.description
    contact = competition.contact_email and f"Contact: {competition.contact_email}"
    overview = pages.get("overview", "")
    if overview or contact or len(description) > MAX_SUMMARY_LENGTH:
        is_needed = not overview or len(description) > MAX_SUMMARY_LENGTH
        pages["overview"] = _join_texts(description if is_needed else "", overview, contact)
    if terms:
        pages["rules"] = _join_texts(pages.get("rules", ""), _read_page(files, terms, target))
    for name, text in pages.items():
        (target / get_page_path(name)).write_text(text, encoding="utf-8")
        imported = {f"images/{path.name}" for path in (target / IMAGE_DIRECTORY).glob("*")}
        if any(match["url"] not in imported for match in _IMAGE_PATTERN.finditer(text)):
            notes.append(
                f"Not imported: the images that the page {quote_text(name)} loads by URL, "
                "or that are no PNG, JPEG, GIF or WebP file in the bundle. "
                "Upload them under Manage, Images, and change the links."
            )


def write_logo(
    competition: Competition, files: BundleFiles, target: Path, notes: list[str]
) -> str | None:
    """Return the logo's name. Appends to `notes`."""
    if not competition.image:
        return None
    path, reader = files.locate_path(competition.image), DirectoryReader(files.root)
    if not (media_type := reader.read_file(path, detect_image_type)):
        notes.append(f"Not imported: the logo. {reader.problems[0]}")
        return None
    name = f"logo.{media_type.removeprefix('image/')}"
    (target / IMAGE_DIRECTORY).mkdir(parents=True, exist_ok=True)
    (target / IMAGE_DIRECTORY / name).write_bytes(path.read_bytes())
    return name


def _choose_name(title: str, pages: dict[str, str]) -> str:
    words = "".join(each if each.isprintable() else " " for each in title).split()
    name = re.sub(r"(^|/)[./ ]*", r"\1", " ".join(words))[:MAX_TITLE_LENGTH].strip("/ ") or "Page"
    name = name.lower() if name.lower() in BUILT_IN_NAMES else name
    taken = set(map(str.lower, pages))
    return next(each for each in iter_numbered_names(name, " ") if each.lower() not in taken)


def _read_page(files: BundleFiles, path: Path, target: Path) -> str:
    """Copies the page's images to the challenge directory `target`."""
    reader = DirectoryReader(files.root)
    text = reader.read_file(path, _convert_page)
    reader.raise_problems()

    @cache
    def import_url(url: str) -> str:
        relative_path = unquote(url.strip("<>"))
        for directory in (path.parent.relative_to(files.root), ""):
            with suppress(FileError):
                source = files.locate_path(normpath(Path(directory, relative_path)))
                if name := _copy_image(files, source, target):
                    return f"images/{name}"
        return url

    return _IMAGE_PATTERN.sub(lambda match: match["start"] + import_url(match["url"]), text or "")


def _copy_image(files: BundleFiles, source: Path, target: Path) -> str | None:
    """Return the copy's name, which has a digest since directories may share a file name."""
    if not (media_type := DirectoryReader(files.root).read_file(source, detect_image_type)):
        return None
    content, stem = source.read_bytes(), re.sub(r"[^A-Za-z0-9]+", "-", source.stem)[:40]
    name = f"{stem}-{hashlib.sha256(content).hexdigest()[:8]}.{media_type.removeprefix('image/')}"
    (target / IMAGE_DIRECTORY).mkdir(exist_ok=True)
    (target / IMAGE_DIRECTORY / name).write_bytes(content)
    return name


def _convert_page(content: bytes, file: str) -> str:
    """Codabench renders the HTML in a Markdown page, which heldout would show as text."""
    if len(content) > MAX_TEXT_BYTES:
        raise FileError(file, f"Keep this file under {MAX_TEXT_BYTES >> 20} MB.")
    if file.lower().endswith((".html", ".htm")):
        return convert_html_page(content, file)
    text = decode_text(content)
    tokens = [each for block in _parser.parse(text) for each in (block, *(block.children or ()))]
    if any(token.type in ("html_block", "html_inline") for token in tokens):
        return convert_html_page(_parser.render(text).encode(), file)
    return text


def _join_texts(*texts: str) -> str:
    return "\n\n".join(text.strip("\n") for text in texts if text) + "\n"
