#include "thunder/CAPI/Compiler.h"

int main(int argc, char **argv) { return thunderTranslateMain(argc, argv); }
