//! Alerts and review requests from clients to an agent. Each is stored until the agent has handled it.

use reeve_api::observation::{Alert, ObservationEvent, Review};
use reeve_model::sighting::{Activity, Sighting};
use reeve_model::{Code, Result};
use serde::{Deserialize, Serialize};

use super::sessions::SessionRegistry;

const MAX_MESSAGES: usize = 100;

#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct MessageQueue(Vec<QueuedMessage>);

#[derive(Serialize, Deserialize)]
struct QueuedMessage {
    body: MessageBody,
    /// The session that the client named, if any.
    #[serde(rename = "only_for")]
    recipient: Option<String>,
    /// After a restart the message is sent again, since it is unknown whether it arrived.
    #[serde(skip)]
    delivery: Option<Delivery>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MessageBody {
    Alert(Alert),
    Review(Review),
}

struct Delivery {
    /// New for each delivery, since an agent accepts no id twice.
    id: String,
    session: String,
    state: DeliveryState,
}

#[derive(PartialEq)]
enum DeliveryState {
    Assigned,
    Sent,
    Received { last_reply: String },
}

/// A message as the agent's plugin receives it.
#[derive(Serialize)]
pub struct OutboundMessage {
    id: String,
    session: String,
    text: String,
    /// It waits for the running turn to end, and does not join it.
    own_turn: bool,
}

impl MessageQueue {
    pub fn count_alerts(&self) -> usize {
        self.0.iter().filter(|message| matches!(message.body, MessageBody::Alert(_))).count()
    }

    /// A queued alert with the same text, severity and recipient.
    pub fn find_duplicate(&self, alert: &Alert, recipient: Option<&str>) -> Option<&Alert> {
        self.0.iter().filter(|message| message.recipient.as_deref() == recipient).find_map(|message| {
            match &message.body {
                MessageBody::Alert(queued)
                    if (&queued.message, &queued.severity) == (&alert.message, &alert.severity) =>
                {
                    Some(queued)
                }
                _ => None,
            }
        })
    }

    /// Ensures that one more message fits. It may drop one whose recipient has closed, since that may never return.
    pub fn reserve_slot(&mut self, recipient: Option<&str>, sessions: &SessionRegistry) -> Result<()> {
        let is_closed = |id: &str| sessions.select_recipient(Some(id)).is_none();
        if let Some(id) = recipient.filter(|id| is_closed(id)) {
            return Err(Code::NotFound.with_message(format!("there is no session {id:?} that takes messages")));
        }
        if self.0.len() >= MAX_MESSAGES {
            let index = self.0.iter().position(|message| message.recipient.as_deref().is_some_and(is_closed));
            let queue_full =
                || Code::Conflict.with_message(format!("{MAX_MESSAGES} alerts and reviews are already waiting"));
            self.0.remove(index.ok_or_else(queue_full)?);
        }
        Ok(())
    }

    /// A review replaces a queued one with the same id.
    pub fn push(&mut self, body: MessageBody, recipient: Option<String>) {
        if let MessageBody::Review(review) = &body {
            self.0.retain(|message| !matches!(&message.body, MessageBody::Review(queued) if queued.id == review.id));
        }
        self.0.push(QueuedMessage { body, recipient, delivery: None });
    }

    /// Selects a session for each message that has none. Returns whether any was assigned.
    pub fn assign_sessions(&mut self, sessions: &SessionRegistry) -> bool {
        let mut is_any_assigned = false;
        for message in self.0.iter_mut().filter(|message| message.delivery.is_none()) {
            message.delivery = sessions.select_recipient(message.recipient.as_deref()).map(|session| Delivery {
                id: format!("reeve-{:032x}", fastrand::u128(..)),
                session: session.into(),
                state: DeliveryState::Assigned,
            });
            is_any_assigned |= message.delivery.is_some();
        }
        is_any_assigned
    }

    /// The messages that this connection has yet to send. They count as sent from now on.
    pub fn take_outbound(&mut self, connection_id: u64, sessions: &SessionRegistry) -> Vec<OutboundMessage> {
        let take = |QueuedMessage { body, delivery, .. }: &mut QueuedMessage| {
            let Delivery { id, session, state } = delivery.as_mut()?;
            if *state != DeliveryState::Assigned || sessions.get_connection_id(session) != Some(connection_id) {
                return None;
            }
            *state = DeliveryState::Sent;
            let own_turn = matches!(body, MessageBody::Review(_));
            Some(OutboundMessage { id: id.clone(), session: session.clone(), text: body.format_text(), own_turn })
        };
        self.0.iter_mut().filter_map(take).collect()
    }

    /// Advances the session's deliveries, and passes each completed one to `emit`. Returns whether any completed.
    pub fn handle_sighting(
        &mut self,
        Sighting { session, activity }: &Sighting,
        emit: impl Fn(ObservationEvent),
    ) -> bool {
        let (session, previous_count) = (session.id.as_str(), self.0.len());
        self.0.retain_mut(|message| {
            let Some(delivery) = message.delivery.as_mut().filter(|delivery| delivery.session == session) else {
                return true;
            };
            match (activity, &message.body, &mut delivery.state) {
                (Activity::Heard(id), MessageBody::Alert(alert), _) if *id == delivery.id => {
                    emit(ObservationEvent::Alerted { alert, session });
                    return false;
                }
                (
                    Activity::TurnEnded { failure },
                    MessageBody::Review(review),
                    DeliveryState::Received { last_reply },
                ) => {
                    emit(ObservationEvent::Reviewed {
                        review,
                        session,
                        result: last_reply,
                        failure: failure.as_deref(),
                    });
                    return false;
                }
                (Activity::Heard(id), _, state) if *id == delivery.id => {
                    *state = DeliveryState::Received { last_reply: String::new() }
                }
                (Activity::Said(text), _, DeliveryState::Received { last_reply }) if !text.is_empty() => {
                    last_reply.clone_from(text)
                }
                // The user has just stopped this turn, so the message waits for the next.
                (Activity::Missed(id), ..) if *id == delivery.id => message.delivery = None,
                (Activity::Closed, ..) => message.delivery = None,
                _ => {}
            }
            true
        });
        self.0.len() != previous_count
    }
}

impl MessageBody {
    fn format_text(&self) -> String {
        const ORIGIN: &str = "from a client that watches this session, not from the user";
        match self {
            Self::Alert(Alert { severity, message, .. }) => format!("[{severity}] Alert {ORIGIN}: {message}"),
            Self::Review(Review { id, title, targets, standards, test_command, .. }) => {
                let format_list = |heading: &str, items: &[String]| match items {
                    [] => String::new(),
                    _ => format!("\n{heading}:\n- {}", items.join("\n- ")),
                };
                format!(
                    "Review request {id} {ORIGIN}: {title}{}{}{}\nReview it without changing any file. Your last \
                     message in this turn goes back to the client as the result, so put all your findings there.",
                    format_list("Targets", targets.as_deref().unwrap_or_default()),
                    format_list("Standards", standards.as_deref().unwrap_or_default()),
                    format_list("The client suggests testing with", test_command.as_slice()),
                )
            }
        }
    }
}
