#include "engines/ane/failure.h"

#include <inttypes.h>
#include <string.h>

#include "base/checked.h"
#include "engines/ane/foundation.h"

#define ANY_CALL (AK_ANE_COMPILE | AK_ANE_LOAD | AK_ANE_EVALUATE)
#define FRAMEWORK_DOMAIN "com.apple.appleneuralengine"
#define NO_ROOM "the Neural Engine has no room for another program; close others that use it"
#define REPORT "report this with the output of `anekit doctor`"
#define TOO_SMALL "a surface is smaller than the program expects; " REPORT

/* It matches by its text, or else by its code in the framework's own domain. */
typedef struct known_error {
    unsigned calls;
    const char *text;
    int code;
    ak_ane_fault fault;
    anekit_status status;
    const char *cause;
} known_error;

/* macOS 27 reworded the messages and added codes, so most errors are known by both. */
static const known_error known_errors[] = {
    {AK_ANE_COMPILE, "service named com.apple.ANECompilerService", 0, AK_FAULT_SERVICE_LOST,
     ANEKIT_FAILED, "Apple's compiler service crashed"},
    {AK_ANE_COMPILE, "InvalidMILProgram", 0, AK_FAULT_REJECTED, ANEKIT_UNSUPPORTED,
     "Apple's compiler rejected it as invalid MIL: an op, an argument or a weight record that it "
     "does not know"},
    {AK_ANE_COMPILE, "CompilationFailure", 0, AK_FAULT_REJECTED, ANEKIT_UNSUPPORTED,
     "Apple's compiler rejected it as valid MIL that this chip cannot run"},
    {ANY_CALL, "verifyBundleAtPath", 10, AK_FAULT_FINAL, ANEKIT_FAILED,
     "macOS found the staging folder missing, moved or altered; see that nothing else cleans the "
     "temporary folder"},
    {AK_ANE_COMPILE, "ANECCompile() FAILED", 0, AK_FAULT_REJECTED, ANEKIT_UNSUPPORTED,
     "Apple's compiler rejected it"},
    {AK_ANE_LOAD, "0x20004", 0, AK_FAULT_FINAL, ANEKIT_LIMIT,
     "the program is too large for this Neural Engine; quantize the weights or split the model"},
    {AK_ANE_LOAD, "no ANE resources", 54, AK_FAULT_NO_RESOURCES, ANEKIT_FAILED, NO_ROOM},
    {AK_ANE_LOAD, "underlying=0x5", 0, AK_FAULT_NO_RESOURCES, ANEKIT_FAILED, NO_ROOM},
    {AK_ANE_LOAD, "0x50004", 0, AK_FAULT_NO_RESOURCES, ANEKIT_FAILED, NO_ROOM},
    {AK_ANE_EVALUATE, "status=0x1d", 0, AK_FAULT_SHORT_SURFACE, ANEKIT_FAILED, TOO_SMALL},
    {AK_ANE_EVALUATE, "smaller than", 0, AK_FAULT_SHORT_SURFACE, ANEKIT_FAILED, TOO_SMALL},
    {AK_ANE_EVALUATE, "status=0x2", 0, AK_FAULT_FINAL, ANEKIT_FAILED,
     "an input or output was bound to the wrong symbol; " REPORT},
    {AK_ANE_EVALUATE, "status=0xf", 3, AK_FAULT_FINAL, ANEKIT_FAILED,
     "the Neural Engine timed out; split the model, or close others that use the engine"},
    {AK_ANE_EVALUATE, "status=0xe", 23, AK_FAULT_PROGRAM_LOST, ANEKIT_FAILED,
     "the Neural Engine no longer has the program loaded"},
    {AK_ANE_EVALUATE, "Inference overflow", 5, AK_FAULT_FINAL, ANEKIT_FAILED,
     "the Neural Engine reported an overflow; `anekit compare --engine sim` finds where"},
    {ANY_CALL, "0xe00002e2", 0, AK_FAULT_FINAL, ANEKIT_FAILED,
     "the kernel takes only programs that Apple's daemon has signed"},
    {ANY_CALL, "0xe00002c7", 1, AK_FAULT_FINAL, ANEKIT_UNAVAILABLE,
     "macOS wants an entitlement that this process lacks"},
    {ANY_CALL, NULL, 2, AK_FAULT_FINAL, ANEKIT_FAILED, "macOS refused real-time priority"},
    {ANY_CALL, NULL, 4, AK_FAULT_LOAD, ANEKIT_FAILED, "the driver could not create the program"},
    {ANY_CALL, NULL, 6, AK_FAULT_LOAD, ANEKIT_FAILED,
     "the driver could not load the program; others that use the Neural Engine may have filled it"},
    {ANY_CALL, NULL, 7, AK_FAULT_FINAL, ANEKIT_UNAVAILABLE,
     "this executable has no code-signing identity; sign it with `codesign --force --sign -`"},
    {ANY_CALL, NULL, 9, AK_FAULT_FINAL, ANEKIT_FAILED,
     "Apple's daemon could not access the staged files; a sandbox may be in its way"},
    {ANY_CALL, NULL, 13, AK_FAULT_FINAL, ANEKIT_FAILED,
     "the driver could not map a surface; free some buffers"},
    {ANY_CALL, NULL, 15, AK_FAULT_FINAL, ANEKIT_FAILED, "the driver refused a chained request"},
    {ANY_CALL, NULL, 16, AK_FAULT_FINAL, ANEKIT_FAILED,
     "Apple's daemon did not find the program's files"},
    {ANY_CALL, NULL, 22, AK_FAULT_FINAL, ANEKIT_UNAVAILABLE,
     "this virtual machine has no Neural Engine; use the sim or cpu engine"},
};

/* "status=0x2" must not match "status=0x2c". */
static bool mentions(const char *description, const char *text) {
    size_t length = strlen(text);
    bool ends_in_number = strstr(text, "0x") != NULL;
    for (const char *at = strstr(description, text); at != NULL; at = strstr(at + 1, text)) {
        if (!ends_in_number || strspn(at + length, "0123456789abcdefABCDEF") == 0) {
            return true;
        }
    }
    return false;
}

static const known_error *recognize(ak_ane_call call, const char *description, const char *domain,
                                    int64_t code) {
    for (size_t i = 0; i < AK_COUNT_OF(known_errors); i++) {
        const known_error *known = &known_errors[i];
        if ((known->calls & call) != 0 && known->text != NULL &&
            mentions(description, known->text)) {
            return known;
        }
    }
    bool has_known_codes = code != 0 && strcmp(domain, FRAMEWORK_DOMAIN) == 0;
    for (size_t i = 0; has_known_codes && i < AK_COUNT_OF(known_errors); i++) {
        if ((known_errors[i].calls & call) != 0 && known_errors[i].code == code) {
            return &known_errors[i];
        }
    }
    return NULL;
}

static const char *action_of(ak_ane_call call) {
    if (call == AK_ANE_COMPILE) {
        return "compiling for the Neural Engine";
    }
    return call == AK_ANE_LOAD ? "loading onto the Neural Engine" : "running on the Neural Engine";
}

static anekit_status explain_silence(ak_ane_call call) {
    const char *guess =
        "it does so when it cannot write to the temporary folder, which may be full";
    if (call == AK_ANE_EVALUATE) {
        guess = "it does so for a request that it finds invalid, or when its queue is full";
    }
    return ak_fail(ANEKIT_FAILED, "%s failed, and the framework gave no error: %s", action_of(call),
                   guess);
}

static const char *text_or_empty(ak_id string) {
    const char *text = ak_ns_text(string);
    return text == NULL ? "" : text;
}

anekit_status ak_ane_explain(ak_ane_call call, ak_id error, ak_ane_fault *out_fault) {
    *out_fault = call == AK_ANE_LOAD ? AK_FAULT_LOAD : AK_FAULT_FINAL;
    if (!ak_ns_is(error, AK_CLASS_NSError)) {
        return explain_silence(call);
    }
    const char *description = text_or_empty(AK_GET(description, error));
    const char *domain = text_or_empty(AK_GET(domain, error));
    int64_t code = AK_GET(code, error);
    const known_error *known = recognize(call, description, domain, code);
    if (known != NULL) {
        *out_fault = known->fault;
    } else if (call == AK_ANE_COMPILE && strcmp(domain, FRAMEWORK_DOMAIN ".compiler") == 0) {
        *out_fault = AK_FAULT_REJECTED;
    }
    return ak_fail(known != NULL ? known->status : ANEKIT_FAILED,
                   "%s failed: %s\nApple's error (%s, code %" PRId64 "): %s", action_of(call),
                   known != NULL ? known->cause : "the error is new to anekit; " REPORT, domain,
                   code, description);
}
