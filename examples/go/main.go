// Calls a capability by intent, through a client generated from the contracts.
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	"connectrpc.com/connect"
	reachv1 "example.com/reach-client/gen/reach/v1"
	"example.com/reach-client/gen/reach/v1/reachv1connect"
	"google.golang.org/protobuf/proto"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 3 || len(os.Args) > 4 {
		log.Fatal("Usage: go run . INTENT PARAMS_JSON [REQUEST_ID]")
	}
	// A resend with the same id gets the first call's receipt, and runs nothing.
	requestID := rand.Text()
	if len(os.Args) == 4 {
		requestID = os.Args[3]
	}

	url := cmp.Or(os.Getenv("REACH_URL"), "http://127.0.0.1:7400")
	client := reachv1connect.NewInvokeServiceClient(&http.Client{Timeout: 45 * time.Second}, url)
	request := connect.NewRequest(&reachv1.InvokeRequest{
		Intent:     os.Args[1],
		ParamsJson: os.Args[2],
		RequestId:  requestID,
		TimeoutMs:  proto.Uint32(30_000),
	})
	request.Header().Set("Authorization", "Bearer "+os.Getenv("REACH_TOKEN"))

	response, err := client.Invoke(context.Background(), request)
	if err != nil {
		reason := reasonOf(err)
		switch reason {
		case reachv1.Reason_REASON_UNSPECIFIED, reachv1.Reason_REASON_ACCEPTANCE_UNKNOWN, reachv1.Reason_REASON_INTERNAL:
			log.Fatalf("The call may have been accepted; send it again with the request id %s: %v", requestID, err)
		default:
			log.Fatalf("Refused with %s: %v", reason, err)
		}
	}
	// An accepted call comes back as a receipt, whatever became of it.
	receipt := response.Msg.GetReceipt()
	if receipt.GetStatus() != reachv1.CallStatus_CALL_STATUS_SUCCESS {
		log.Fatalf("Call %s is %s. %s", requestID, receipt.GetStatus(), receipt.GetError().GetMessage())
	}
	fmt.Println(receipt.GetToolId(), receipt.GetContentJson())
}

// reasonOf is unspecified for an error that did not come from Reach, such as a lost connection.
func reasonOf(err error) reachv1.Reason {
	var failure *connect.Error
	if errors.As(err, &failure) {
		for _, detail := range failure.Details() {
			value, _ := detail.Value()
			if refusal, ok := value.(*reachv1.Refusal); ok {
				return refusal.GetReason()
			}
		}
	}
	return reachv1.Reason_REASON_UNSPECIFIED
}
