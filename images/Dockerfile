# One TensorFlow release, for CPU or GPU. The build needs no network and sees no credentials:
# the locked files are fetched beforehand, with your own index settings, into the context.
#
#     tfmatrix build --tf 2.9 --context tf-2.9
#     docker build --tag tf:2.9 tf-2.9
#
# The base can be any Linux with glibc 2.28 or later, zlib and a shell.
ARG BASE=debian:bookworm-slim

# Empty for CPU. It comes first so that the releases of one CUDA generation share it.
FROM ${BASE} AS cuda
COPY cuda /opt/cuda

FROM cuda AS python
COPY python /opt/python

FROM python AS env
COPY env /opt/env
ENV PATH=/opt/env/bin:/opt/cuda/bin:/usr/local/bin:/usr/bin:/bin \
    LD_LIBRARY_PATH=/opt/cuda/lib:/opt/env/libraries \
    XLA_FLAGS=--xla_gpu_cuda_data_dir=/opt/cuda \
    HOME=/tmp
# Root owns the environment, so that nothing which runs in it can change it.
RUN ["env", "HOME=/root", "python", "-I", "/opt/env/selfcheck.py"]
USER 65534:65534
CMD ["python"]
