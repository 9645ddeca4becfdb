from django import forms


class LmsGradebookForm(forms.Form):
    """The query of a download. templates/parts/lms_gradebook.html has its controls."""

    format = forms.ChoiceField(choices=[("canvas", "Canvas"), ("moodle", "Moodle")])
    split = forms.CharField(required=False)
    assignment = forms.CharField(required=False, max_length=200)
    points = forms.FloatField(required=False, min_value=0.01, max_value=10_000)
    min_percent = forms.FloatField(required=False, min_value=0, max_value=100)
    zero_score = forms.FloatField(required=False)
    full_score = forms.FloatField(required=False)
