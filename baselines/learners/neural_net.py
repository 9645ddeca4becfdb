from typing import Any

from baselines.registry import Job, Learner


def build(job: Job) -> Any:
    from sklearn.neural_network import MLPClassifier, MLPRegressor
    from sklearn.pipeline import make_pipeline

    from baselines.assembly import assemble
    from baselines.features.transformers import TopicProjector

    network = MLPRegressor if job.regression else MLPClassifier
    epochs = min(300, max(20, 150_000 // job.dataset.rows["train"]))
    model = network(hidden_layer_sizes=(64,), alpha=0.1, learning_rate_init=0.003, max_iter=epochs)
    return assemble(job, [(f"up to {epochs} epochs", make_pipeline(TopicProjector(200), model))])


LEARNER = Learner(
    name="neural_net",
    title="Neural network",
    description="One hidden layer of 64 rectified units with weight decay, trained by Adam.",
    build=build,
)
