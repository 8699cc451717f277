thunder_library(ThunderTransforms
  Claim.cpp
  Decompose.cpp
  Fuse.cpp
  FusionGraph.cpp
  FusionRoots.cpp
  Outline.cpp
  Regions.cpp
  Simplify.cpp
  LINK ThunderDecompose ThunderExecutors ThunderKernel MLIRPass MLIRTransformUtils)
