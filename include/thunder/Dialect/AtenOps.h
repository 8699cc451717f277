#pragma once

#include "thunder/Dialect/Call.h"

#define GET_OP_CLASSES
#include "thunder/Dialect/AtenOps.h.inc"
