package api

import (
	"context"
	"net/http"

	"github.com/belay/belay/blocks"
	"github.com/belay/belay/internal/webhooks"
)

// WebhookPath is the input of a route that is about one webhook.
type WebhookPath struct {
	ID string `path:"id"`
}

type webhookList struct {
	Webhooks []webhooks.Webhook `json:"webhooks" nullable:"false"`
}

type deliveryQuery struct {
	WebhookPath
	blocks.Page
}

type deliveryList struct {
	Deliveries []webhooks.Delivery `json:"deliveries" nullable:"false"`
	NextCursor *string             `json:"next_cursor"`
}

func (s *server) webhookRoutes() {
	handle(s, route{id: "addWebhook", method: http.MethodPost, path: "/webhooks", status: http.StatusCreated, summary: "Add a webhook, and get its secret"},
		func(_ context.Context, in *struct{ Body webhooks.NewWebhook }) (*reply[webhooks.AddedWebhook], error) {
			return replyWith(s.Webhooks.Add(in.Body))
		})

	handle(s, route{id: "listWebhooks", method: http.MethodGet, path: "/webhooks", summary: "List the webhooks"},
		func(context.Context, *struct{}) (*reply[webhookList], error) {
			list, err := s.Webhooks.List()
			return replyWith(webhookList{list}, err)
		})

	handle(s, route{id: "removeWebhook", method: http.MethodDelete, path: "/webhooks/{id}", summary: "Remove a webhook"},
		func(_ context.Context, in *WebhookPath) (*struct{}, error) {
			return nil, s.Webhooks.Remove(in.ID)
		})

	handle(s, route{id: "listDeliveries", method: http.MethodGet, path: "/webhooks/{id}/deliveries", summary: "List a webhook's deliveries, newest first"},
		func(_ context.Context, in *deliveryQuery) (*reply[deliveryList], error) {
			list, next, err := s.Webhooks.Deliveries(in.ID, in.Page)
			return replyWith(deliveryList{list, next}, err)
		})

	handle(s, route{id: "testWebhook", method: http.MethodPost, path: "/webhooks/{id}/test", summary: "Send a webhook a test, and say how that went"},
		func(ctx context.Context, in *WebhookPath) (*reply[webhooks.Delivery], error) {
			return replyWith(s.Webhooks.Test(ctx, in.ID))
		})
}
