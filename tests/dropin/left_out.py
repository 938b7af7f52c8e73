"""Which of scikit-learn's tests do not count. Any other difference, however deliberate, is a failure."""

_PRIVATE_NAMES = {
    "test_kmeans_init_auto_with_initial_centroids": "reads _n_init",
    "test_n_init_auto": "reads _n_init",
    "test_minibatch_kmeans_init_size": "reads _init_size",
    "test_sample_weight_init": "calls _init_centroids",
    "test_sample_weight_zero": "calls _init_centroids",
    "test_labelling_distinct": "reads _single_linkage_tree_",
    "test_gaussian_mixture_precisions_init": "calls _set_parameters",
    "test_gaussian_mixture_all_init_does_not_estimate_gaussian_parameters": "mocks a private function",
}
_PRINTED_TEXT = {
    "test_kmeans_verbose": "reads k-means' lines on stdout",
    "test_minibatch_declared_convergence": "reads the cause of stopping on stdout",
    "test_verbose": "reads spectral clustering's lines on stdout",
}


def reason_to_leave_out(function, error):
    """Return why a test function that ended in ``error`` (or None) does not count, or None if it does."""
    if function in _PRIVATE_NAMES:
        return f"private names: {_PRIVATE_NAMES[function]}"
    if function in _PRINTED_TEXT:
        return f"printed text: {_PRINTED_TEXT[function]}"
    while error is not None:  # pytest.warns raises its own failure on top of ours
        if isinstance(error, TypeError) and str(error).startswith("Sparse input is not supported"):
            return "sparse features: stops at our refusal of them"
        error = error.__context__
    return None
