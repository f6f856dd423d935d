// A template that two source files compile to code of the same size, only one of them with
// inlining.
#pragma once

void NoteStack();

inline void MayBeInlined() { NoteStack(); }

template <typename Unused>
__attribute__((noinline)) void CompiledTwice() {
  MayBeInlined();
}

void CallWithoutInlining();
void CallWithInlining();
