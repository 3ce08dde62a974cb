"""Gaussian process regression, which is the extreme learning machine in kernel form.

The targets are y = f(x) + noise. The prior covariance of f is a kernel k, and a row of weight w
has noise variance 1/w: all variances here are in units of the noise. The fitted mean is a weighted
sum over centres cᵢ, which are some or all of the training rows:

    f(x) = Σᵢ αᵢ k(x, cᵢ)

A fit takes three steps.

1. Choose the kernel's hyperparameters θ by their marginal likelihood. The kernel is `multiscale`
   for one to three inputs and `ard` for more. Both implement `kernel.Kernel`.
2. Find the weights α and the leave-one-out residuals with one of the `solvers`.
3. Store the mean as a `layer`, which predicts, and which `onnx` exports.
"""
