#pragma once

#include "thunder/Dialect/Schema.h"

#define GET_OP_CLASSES
#include "thunder/Dialect/AtenOps.h.inc"
