"""The wizard that creates a challenge from data files, a directory or a recipe."""

from collections.abc import Sequence
from typing import Any

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize

from challenge.access import get_authenticated_user
from challenge.forms.datetimes import get_browser_zone
from challenge.forms.wizard import DirectoryForm, RecipeForm, WizardForm
from challenge.forms.wizard_answers import AnswerForm
from challenge.forms.wizard_programs import ProgramForm, read_metric_uploads
from challenge.forms.wizard_steps import STEP_TITLES, TableSteps
from challenge.models import WizardState
from challenge.models.queue import Status
from challenge.upload_limits import get_new_challenge_limit, limit_upload
from challenge.usecases import staging
from challenge.usecases.challenges.launch import list_split_leak_datasets
from challenge.usecases.programs.permissions import require_program_uploader
from challenge.usecases.wizard import drafts, uploads, workflow
from challenge.views.confirmation import is_confirmed, render_confirmation
from client.errors import Problem, collect_errors
from scoring.tables import MAX_TABLE_BYTES
from scoring.tasks import TASKS

SINGLE_PAGE_FORMS: dict[str, type[WizardForm]] = {
    WizardState.Kind.DIRECTORY: DirectoryForm,
    WizardState.Kind.RECIPE: RecipeForm,
    WizardState.Kind.PROGRAM: ProgramForm,
}


@login_required
def start_wizard(request: HttpRequest) -> HttpResponse:
    user = get_authenticated_user(request)
    workflow.require_creator(user)
    if (kind := request.POST.get("kind", "")) in WizardState.Kind:
        if kind == WizardState.Kind.PROGRAM:
            require_program_uploader(user)
        return redirect(workflow.start_wizard(user, kind))
    states = user.wizards.filter(challenge=None).exclude(answers={}).order_by("-updated_at")
    return render(request, "wizard/start.html", {"states": states})


@login_required
@limit_upload(get_new_challenge_limit)
def continue_wizard(request: HttpRequest, setup_id: int) -> HttpResponse:
    user = get_authenticated_user(request)
    state = get_object_or_404(user.wizards, pk=setup_id)
    workflow.require_creator(user)
    if state.job and state.job.is_unfinished:
        return redirect(state.job)
    if "discard" in request.POST:
        if not is_confirmed(request):
            return _confirm_discarding(request, state)
        staging.delete_wizard_state(state)
        return redirect("new_challenge")
    if state.challenge:
        drafts.require_editable_draft(state.challenge, user)
        if "draw" in request.POST:
            return _draw_public_rows(request, state, list_split_leak_datasets(state.challenge))
    if state.kind == WizardState.Kind.TABLES:
        return _show_step(request, state)

    form_class, zone = SINGLE_PAGE_FORMS[state.kind], get_browser_zone(request)
    _, problems = _save_input(request, state, [form_class(state, zone)])
    form = form_class(state, zone)
    if "create" in request.POST and not problems and form.validate():
        return redirect(
            workflow.finish_wizard(state, form.get_settings(), **form.get_job_arguments())
        )
    if request.method == "POST" and "create" not in request.POST and not problems:
        return redirect(state)
    return _render_page(
        request, state, state.kind, form=form, problems=problems, is_rejected=form.is_bound
    )


def _confirm_discarding(request: HttpRequest, state: WizardState) -> HttpResponse:
    count = state.files.count()
    uploads = f" and {count:,} uploaded file{pluralize(count)}" if count else ""
    effects = [f"Your choices{uploads} will be deleted."]
    question, url = "Discard this setup?", state.get_absolute_url()
    return render_confirmation(request, None, question, effects, "Discard it", url)


def _draw_public_rows(
    request: HttpRequest, state: WizardState, dataset_names: Sequence[str]
) -> HttpResponse:
    """Rebuild the draft, or show the first step that is not valid."""
    zone = get_browser_zone(request)
    steps = TableSteps(state, zone)
    if steps.find_open_step("columns") == "columns":
        workflow.save_answers(state, state.answers | steps.build_draw_answers(dataset_names))
        steps = TableSteps(state, zone)
    if steps.find_open_step("details") != "details":
        return redirect(f"{state.get_absolute_url()}?step=details")
    return redirect(workflow.finish_wizard(state, {}, **steps.get_job_arguments()))


def _show_step(request: HttpRequest, state: WizardState) -> HttpResponse:
    names, zone = list(STEP_TITLES), get_browser_zone(request)
    requested = request.POST.get("step") or request.GET.get("step", "")
    requested = requested if requested in names else names[0]
    steps, has_suggestions, problems = TableSteps(state, zone), False, list[Problem]()
    if request.method == "POST":
        is_open = steps.find_open_step(requested) == requested
        has_suggestions, problems = _save_input(
            request, state, steps.list_forms(requested) if is_open else []
        )
        steps = TableSteps(state, zone)
    step = steps.find_open_step(requested)
    is_rejected = step != requested

    if request.method == "POST" and not (
        is_rejected or problems or "HX-Request" in request.headers
    ):
        url, index = f"{state.get_absolute_url()}?step=", names.index(step)
        if "back" in request.POST:
            return redirect(url + names[max(0, index - 1)])
        if "next" not in request.POST or has_suggestions:
            return redirect(url + step)
        is_rejected = not steps.validate_step(step)
        if not is_rejected and step != names[-1]:
            return redirect(url + names[index + 1])
        if not is_rejected:
            return redirect(
                workflow.finish_wizard(state, steps.get_settings(), **steps.get_job_arguments())
            )
    context = {"steps": steps, "step": step, "step_titles": STEP_TITLES, "is_rejected": is_rejected}
    return _render_page(request, state, f"steps/{step}", problems=problems, **context)


def _save_input(
    request: HttpRequest, state: WizardState, forms: Sequence[AnswerForm]
) -> tuple[bool, list[Problem]]:
    """Store the posted fields and files, even if they are invalid.

    Return whether the answers bring new suggestions, and the problems with the input.
    """
    posted, problems = request.POST, list[Problem]()
    if request.method != "POST":
        return False, []
    if any("\0" in text for key, texts in posted.lists() for text in [key, *texts]):
        return False, [Problem("A field contains a NUL character. Type its value again.")]
    changes = [form.record_answers(posted) for form in forms]
    with collect_errors(problems):
        state.answers |= read_metric_uploads(
            {name: files[-1] for name, files in request.FILES.lists()}
        )
    state.answers.setdefault("title", [""])  # a state with no answers is not listed
    workflow.save_answers(state, state.answers)
    removed_ids = posted.getlist("remove")
    staging.delete_staged_files(file for file in state.files.all() if str(file.pk) in removed_ids)
    with collect_errors(problems):
        files, upload_ids = request.FILES.getlist("file"), posted.getlist("upload")
        staged = staging.stage_uploads(state.owner, files, upload_ids, wizard=state)
        uploads.accept_uploads(state, staged)
        changes.append(bool(staged))
    return any(changes), problems


def _render_page(
    request: HttpRequest, state: WizardState, name: str, **context: Any
) -> HttpResponse:
    has_failed = state.job and state.job.status == Status.FAILED and request.method != "POST"
    context |= {
        "state": state,
        "job_error": state.job.error if state.job and has_failed else "",
        "native_formats": [task.solution_format for task in TASKS.values() if task.is_native],
        "max_table_bytes": MAX_TABLE_BYTES,
        "max_bytes": staging.MAX_FILE_BYTES,
    }
    return render(request, f"wizard/{name}.html", context)
