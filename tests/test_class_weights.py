import numpy as np
import pytest

from phm_dask.pairhough.training.validation.probabilities import Prior, Priors, fit_class_weights

PRIORS = Priors({"shape": Prior(1, 1), "colour": Prior(1, 1)}, bias=0)


def objects(weights, count):
    """Return evidence for four classes, and classes drawn from its softmax under these weights."""
    rng = np.random.default_rng(0)
    evidence = rng.standard_normal((count, 4, len(weights)))
    return evidence, (evidence @ weights + rng.gumbel(size=(count, 4))).argmax(axis=1)


@pytest.mark.parametrize("weights", [(2, 0.4), (0, 1.5)])
def test_many_objects_give_the_true_weights(weights):
    found = fit_class_weights(*objects(weights, 3000), PRIORS)
    np.testing.assert_allclose(found, weights, rtol=0.12, atol=0.08)


@pytest.mark.parametrize("count", [0, 2])
def test_few_objects_leave_a_firm_prior_alone(count):
    firm = Priors({"shape": Prior(1, 0.1), "colour": Prior(0.5, 0.1)}, bias=0)
    found = fit_class_weights(*objects((0, 3), count), firm)
    np.testing.assert_allclose(found, [1, 0.5], atol=0.05)


def test_weights_stay_between_zero_and_their_limit():
    limited = Priors({"shape": Prior(1, 1), "colour": Prior(1, 1, most=1.2)}, bias=0)
    misleading, strong = fit_class_weights(*objects((-1, 4), 500), limited)
    assert 0 <= misleading < 0.05
    assert strong == pytest.approx(1.2)


def test_repeats_of_an_object_are_not_new_evidence():
    evidence, classes = objects((3, 0), 10)
    repeated = np.tile(evidence, (5, 1, 1)), np.tile(classes, 5)
    once = fit_class_weights(evidence, classes, PRIORS)
    np.testing.assert_allclose(fit_class_weights(*repeated, PRIORS, repeats=5), once, atol=0.01)
    assert fit_class_weights(*repeated, PRIORS)[0] > once[0] + 0.1


def test_one_wrong_label_does_not_discredit_a_sure_column():
    evidence, classes = objects((0, 0), 30)
    evidence[np.arange(30), classes, 1] += 20
    classes[0] = (classes[0] + 1) % 4
    assert fit_class_weights(evidence, classes, PRIORS)[1] > 0.9
