// A small library whose work is far from the body of any test.
#pragma once

namespace session {

void Open();
void Close();
void Warm();
void Cool();
[[noreturn]] void FailAfterAWait();
[[noreturn]] void FailAfterAnotherWait();
void UploadInBackground();
// These two keep a stream, an event and a pool in static variables.
void UseWorkspaces();
void LoseBlocks();

}  // namespace session
