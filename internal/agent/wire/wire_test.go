package wire_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/belay/belay/internal/agent"
	"github.com/belay/belay/internal/agent/wire"
	"github.com/belay/belay/internal/event"
)

func TestImagesHaveTheTypeOfTheirBytes(t *testing.T) {
	images := wire.Images(agent.Message{Attachments: []event.Attachment{
		{Name: "photo.jpg", MediaType: "image/jpeg", Data: []byte("\x89PNG\r\n\x1a\n")},
	}})
	require.Len(t, images, 1)
	assert.Equal(t, "image/png", images[0].MediaType)
}

func TestAResetTimeBeyondAllReasonIsUnknown(t *testing.T) {
	assert.Equal(t, int64(1_800_000_000), wire.ResetTime(1_800_000_000).Unix())
	assert.Nil(t, wire.ResetTime(0))
	assert.Nil(t, wire.ResetTime(1_800_000_000_000), "in milliseconds, it would hold an account for good")
}

func TestFormBecomesQuestionsAndAnswersKeepTheirTypes(t *testing.T) {
	form := wire.Elicitation{Server: "shop", Message: "Your order?", Schema: gjson.Parse(`{"properties":{
		"count":{"type":"integer","title":"Count"},
		"gift":{"type":"boolean","description":"Wrap it"},
		"size":{"type":"string","title":"Pick","oneOf":[{"const":"s","title":"Small"}]},
		"extras":{"type":"array","title":"Pick","items":{"enum":["salt, fine","oil","salt water"]}},
		"note":{"type":"string"}}}`)}
	request := form.Request("1")
	assert.Equal(t, event.RequestQuestion, request.Kind)
	assert.JSONEq(t, `["Your order?\nCount","gift: Wrap it","Pick","Pick (extras)","note"]`, gjson.GetBytes(request.Input, "questions.#.question").Raw)

	reply := form.Reply(agent.Answer{Allow: true, Answers: map[string]string{
		"Your order?\nCount": "3", "gift: Wrap it": "No", "Pick": "Small", "Pick (extras)": "salt, fine, oil",
	}})
	assert.JSONEq(t, `{"action":"accept","content":{"count":3,"gift":false,"size":"s","extras":["salt, fine","oil"]}}`, string(event.JSON(reply)))
	assert.JSONEq(t, `{"action":"decline"}`, string(event.JSON(form.Reply(agent.Answer{}))))
}

func TestLinkToOpenIsAPermission(t *testing.T) {
	request := wire.Elicitation{Server: "shop", Message: "Log in.", URL: "https://shop.invalid"}.Request("1")
	assert.Equal(t, event.RequestPermission, request.Kind)
	assert.JSONEq(t, `{"message":"Log in.","url":"https://shop.invalid"}`, string(request.Input))
}
