from django.urls import include, path

from challenge.api import build_api_urls, handle_unknown_url
from challenge.views import overview, status

handler404 = handle_unknown_url
urlpatterns = [
    path("", overview.show_home, name="home"),
    path("healthz", status.show_health_json, name="healthz"),
    path("status/", status.show_status, name="status"),
    path("jobs/<int:job_id>/", status.show_job, name="job"),
    path("api/v1/", build_api_urls()),
    path("operator/", include("challenge.urls.administration")),
    path("account/", include("challenge.urls.accounts")),
    path("", include("challenge.urls.participants")),
    path("c/<slug:slug>/forum/", include("challenge.urls.forum")),
    path("", include("challenge.urls.entry_fields")),
    path("", include("challenge.urls.organizers")),
]
