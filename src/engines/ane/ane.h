/* The engine that runs segments on the Neural Engine itself, through Apple's private framework. */
#ifndef AK_ENGINES_ANE_ANE_H
#define AK_ENGINES_ANE_ANE_H

#include "engines/ane/device.h"
#include "engines/engine.h"

extern const ak_engine ak_ane_engine;

#endif
