#pragma once

// Enqueues one kernel.
void Scale();
