#include "capture/twice_compiled.h"

void CallWithInlining() { CompiledTwice<int>(); }
