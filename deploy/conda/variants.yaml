# One package is built for each combination. Override these with, say, `--variant cuda=13.0`.
cuda: [none] # or a release of CUDA
mpi: [nompi] # or openmpi, mpich

c_stdlib: [sysroot]
c_stdlib_version: ["2.28"]
