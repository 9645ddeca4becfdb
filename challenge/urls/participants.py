from django.urls import include, path

from challenge.files.client_files import WHEEL_FILENAME
from challenge.views import (
    challenges,
    comparisons,
    data,
    embedding,
    entries,
    images,
    leaderboards,
    overview,
    report,
    submission,
    teams,
)

challenge_patterns = [
    path("", overview.show_overview, name="overview"),
    path("rules/", challenges.show_rules, name="rules"),
    path("rules/accept/", challenges.accept_rules, name="accept_rules"),
    path("pages/<path:name>/", challenges.show_page, name="page"),
    path("images/<path:name>", images.show_image, name="image"),
    path("join/", challenges.join_challenge, name="join"),
    path("team/", teams.show_team, name="team"),
    path("team/accept/", teams.accept_invitation, name="accept_invitation"),
    path("team/cancel/", teams.cancel_invitation, name="cancel_invitation"),
    path("team/rename/", teams.rename_team, name="rename_team"),
    path("team/leave/", teams.leave_team, name="leave_team"),
    path("enrol/<slug:key>/", challenges.enrol_student, name="enrol"),
    path("data/", data.show_data, name="data"),
    path("data/<slug:track>/<slug:name>.zip", data.download_dataset, name="dataset"),
    path(
        "data/<slug:track>/<slug:name>/<path:path>", data.download_public_file, name="public_file"
    ),
    path("data/<slug:track>.zip", data.download_track_data, name="track_data"),
    path(
        "preview/<slug:track>/<slug:name>/<path:path>", data.show_file_preview, name="file_preview"
    ),
    path("sample-entry.zip", data.download_sample_entry, name="sample_entry"),
    path("starter.py", data.download_starter, name="starter"),
    path("starter.ipynb", data.download_starter_notebook, name="starter_notebook"),
    path("labels.zip", data.download_released_labels, name="labels"),
    path("submit/", submission.submit_entry, name="submit"),
    path("check/", submission.check_entry, name="check"),
    path("my-entries/", entries.show_own_entries, name="my_entries"),
    path("entries/", entries.show_all_entries, name="all_entries"),
    path("ranking/", leaderboards.show_leaderboard, name="ranking"),
    path("embed/", embedding.show_embedded_leaderboard, name="embed"),
    path("ranking/fragment/", leaderboards.show_leaderboard_fragment, name="ranking_fragment"),
    path("ranking.csv", leaderboards.download_leaderboard, {"suffix": "csv"}, name="ranking_csv"),
    path(
        "ranking.json", leaderboards.download_leaderboard, {"suffix": "json"}, name="ranking_json"
    ),
    path("ranking.tex", leaderboards.download_leaderboard, {"suffix": "tex"}, name="ranking_latex"),
    path("results.csv", leaderboards.download_results, name="results_table"),
    path("compare/", comparisons.show_leading_entries, name="comparisons"),
    path("compare/pair/", comparisons.show_entry_pair, name="entry_pair"),
    path(
        "compare/heat-map.<slug:suffix>",
        comparisons.download_table,
        {"name": "heat_map"},
        name="heat_map",
    ),
    path(
        "compare/significance.<slug:suffix>",
        comparisons.download_table,
        {"name": "significance"},
        name="significance",
    ),
    path("report/", report.show_report, name="report"),
    path("report.html", report.download_report, name="report_file"),
    path("report/<slug:name>.<slug:suffix>", report.download_table, name="report_table"),
    path("milestones/<int:snapshot_id>/", leaderboards.show_milestone, name="milestone"),
]
entry_patterns = [
    path("", entries.show_entry, name="entry"),
    path("edit/", entries.edit_entry, name="edit_entry"),
    path("pick/", entries.pick_entry, name="pick_entry"),
    path("charts/", entries.show_entry_charts, name="entry_charts"),
    path("file", entries.download_entry, name="entry_file"),
]
urlpatterns = [
    path(f"client/{WHEEL_FILENAME}", data.download_client_wheel, name="client_wheel"),
    path("c/<slug:slug>/", include(challenge_patterns)),
    path("entries/<int:entry_id>/", include(entry_patterns)),
]
