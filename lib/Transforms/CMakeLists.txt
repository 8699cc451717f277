thunder_library(ThunderTransforms
  Claim.cpp
  Decompose.cpp
  Fuse.cpp
  Outline.cpp
  Simplify.cpp
  LINK ThunderDecompose ThunderExecutors MLIRPass MLIRTransformUtils)
