from django.urls import include, path

from challenge.views.manage import dashboard, similarity, uncertainty

of_challenge = [
    path("", dashboard.dashboard, name="manage"),
    path("resample/", uncertainty.resample, name="resample"),
    path("similar-entries/", similarity.similar_entries, name="similar_entries"),
]
urlpatterns = [
    path("", include("challenge.urls.running")),
    path("c/<slug:slug>/manage/", include(of_challenge)),
]
