from typing import Any

from baselines.registry import Job, Learner


def build(job: Job) -> Any:
    from sklearn.kernel_approximation import Nystroem
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC, LinearSVR

    from baselines.assembly import assemble
    from baselines.features.transformers import UnitVarianceScaler

    svm = LinearSVR() if job.regression else LinearSVC(class_weight="balanced", tol=1e-2)
    if job.sparse:
        return assemble(job, [("linear kernel", svm)])
    kernel_map = Nystroem(gamma=0.5, n_components=min(1000, job.dataset.rows["train"] // 2))
    pipeline = make_pipeline(UnitVarianceScaler(), kernel_map, svm)
    return assemble(job, [("Gaussian kernel", pipeline)])


LEARNER = Learner(
    name="svm",
    title="Support vector machine",
    description="Linear on sparse data and text; otherwise with a Gaussian kernel, "
    "approximated from 1,000 training rows.",
    build=build,
)
