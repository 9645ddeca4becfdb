"""The JSON API. Every error response is a list of problems."""

from functools import cached_property

from django.http import Http404, HttpRequest, HttpResponse
from django.http.multipartparser import MultiPartParserError
from django.urls import URLPattern
from django.views.defaults import page_not_found
from ninja import NinjaAPI, Swagger
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.openapi.schema import OpenAPISchema

from challenge.api import (
    challenges,
    comparisons,
    entries,
    entry_fields,
    leaderboards,
    members,
    organizing,
    program_runs,
    slices,
)
from challenge.errors import InvalidRequestError, InvalidTokenError
from challenge.middleware import build_error_response
from challenge.upload_limits import get_upload_policy, limit_upload
from client.errors import CombinedError, InputError, Problem

# `challenge.access` reads it for every operation on a challenge.
PHASE_PARAMETER = {
    "in": "query",
    "name": "phase",
    "required": False,
    "schema": {"type": "string"},
    "description": "The name of a phase. By default the current one: the last that has opened.",
}


class Api(NinjaAPI):
    @cached_property
    def _schema(self) -> OpenAPISchema:
        schema = super().get_openapi_schema()
        for path, operations in schema["paths"].items():
            for operation in operations.values():
                if "{slug}" in path:
                    operation["parameters"].append(PHASE_PARAMETER)
                body = operation.get("requestBody", {"content": {}})
                for media_type, content in body["content"].items():
                    if media_type != "application/json":  # ninja marks every form as required
                        body["required"] = bool(content["schema"].get("required"))
        return schema

    def get_openapi_schema(self, **_: object) -> OpenAPISchema:
        return self._schema


api = Api(
    title="heldout",
    version="1",
    urls_namespace="api",
    # A deep link is an anchor inside a button, which screen readers cannot announce.
    docs=Swagger(settings={"deepLinking": False, "defaultModelsExpandDepth": 0}),
    description="Make a token on your account page, and send it as `Authorization: Bearer TOKEN`.",
)
ROUTERS = [
    *(
        m.router
        for m in (challenges, entries, leaderboards, comparisons, members, slices, program_runs)
    ),
    *organizing.ROUTERS,
    entry_fields.router,
]
for router in ROUTERS:
    api.add_router("", router)
api.exception_handler(InputError)(build_error_response)


def build_api_urls() -> tuple[list, str, str]:
    """`api.urls`, with each upload policy on the view that ninja generates for its path.

    A path resolves to the first of its operations, so they must share a `url_name`.
    """
    policies = {
        path_view.url_name: policy
        for router in ROUTERS
        for path_view in router.path_operations.values()
        for operation in path_view.operations
        if (policy := get_upload_policy(operation.view_func))
    }
    urls = api.urls
    for pattern in urls[0]:
        if isinstance(pattern, URLPattern) and (policy := policies.get(pattern.name)):
            limit_upload(policy.get_limit, policy.token_scope)(pattern.callback)
    return urls


@api.exception_handler(ValidationError)
def handle_validation_error(request: HttpRequest, error: ValidationError) -> HttpResponse:
    problems = (Problem(f"{e['loc'][-1]}: {e['msg']}.") for e in error.errors)
    return build_error_response(request, CombinedError(problems))


@api.exception_handler(AuthenticationError)
def handle_authentication_error(request: HttpRequest, error: Exception) -> HttpResponse:
    return build_error_response(request, InvalidTokenError())


@api.exception_handler(Http404)
def handle_not_found(request: HttpRequest, error: Exception) -> HttpResponse:
    return _build_json_error(request, 404, "There is nothing at this URL that you can see.")


def handle_unknown_url(request: HttpRequest, exception: Exception) -> HttpResponse:
    """The site's 404 handler. An unknown URL under /api/ gets a JSON response."""
    handler = handle_not_found if request.path.startswith("/api/") else page_not_found
    return handler(request, exception)


@api.exception_handler(HttpError)
@api.exception_handler(MultiPartParserError)
def handle_malformed_body(request: HttpRequest, error: Exception) -> HttpResponse:
    return _build_json_error(request, 400, "The request's body could not be read.")


def _build_json_error(request: HttpRequest, status: int, message: str) -> HttpResponse:
    response = build_error_response(request, InvalidRequestError(message))
    response.status_code = status
    return response
