thunder_library(ThunderPipelines Pipelines.cpp
  LINK ThunderBuffers ThunderCpu ThunderGpu ThunderNvvm ThunderTransforms ThunderTuning)
