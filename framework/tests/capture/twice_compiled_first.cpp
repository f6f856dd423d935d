#include "capture/twice_compiled.h"

void CallWithoutInlining() { CompiledTwice<int>(); }
